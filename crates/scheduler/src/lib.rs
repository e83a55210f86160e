//! What starts now, why the rest waits, and the forecast.
