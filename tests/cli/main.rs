//! Scenarios through the real binary, real git and a real store, with a scripted agent.

mod agents;
mod backlog;
mod board;
mod chat;
mod conflicts;
mod crashes;
mod docs;
mod fixture;
mod gates;
mod import;
mod isolation;
mod landing;
mod pull_requests;
mod repositories;
mod runaways;
mod scheduling;
mod setup;
mod store;
mod takeover;
