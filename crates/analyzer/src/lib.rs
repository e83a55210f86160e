//! Footprints, tags, collision risk and the dependency graph.
