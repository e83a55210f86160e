//! Scenarios through the real binary, real git and a real store, with a scripted agent.

mod agents;
mod ahead;
mod backlog;
mod board;
mod chat;
mod commits;
mod confinement;
mod conflicts;
mod crashes;
mod docs;
mod drift;
mod fixture;
mod fresh;
mod gates;
mod import;
mod isolation;
mod landing;
mod pull_requests;
mod repositories;
mod runaways;
mod scheduling;
mod setup;
mod steps;
mod store;
mod takeover;
