//! The console in headless Chromium, over real services. Its screenshots are left in `target/tmp`.

mod browser;
mod causes;
mod command;
mod crowds;
mod finding;
mod hostile;
mod late_results;
mod lists;
mod logs;
mod overview;
mod scene;
mod signing_in;
mod steering;
mod tenants;
mod truth;
mod workday;
