//! The `rushlight` command: a module for each subcommand, and those that they share.

pub mod bake;
pub mod bench;
pub mod doctor;
pub mod export;
pub mod inspect;
pub mod npu;
pub mod operators;
mod partitions;
pub mod profile;
pub mod run;
pub mod runner;
pub mod setup;
pub mod suite;
pub mod update;

pub mod cores;
pub mod files;
pub mod firmware;
mod inputs;
pub mod job;
mod live;
pub mod meter;
pub mod npy;
pub mod paths;
pub mod python;
mod score;
mod self_test;
pub mod session;
pub mod simulator;
mod sources;
pub mod tosa;
pub mod vgf;
