//! Jobs that are started by `wakeline run`, from the command line to the turn at the host.

mod check_ins;
mod children;
mod crashes;
mod endings;
mod excerpts;
mod files;
mod logs;
mod output;
mod pipelines;
mod places;
mod restartable;
mod scene;
mod secrets;
mod stand_in;
mod starting;
mod unattended;
