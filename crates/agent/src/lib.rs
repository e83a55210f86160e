//! One supervised call of a coding agent or a shell command.
