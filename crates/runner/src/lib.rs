//! The event loop, the landing queue and the request handler.
