//! `wakeline mcp`, driven by the official TypeScript client, and its card in Chromium.

mod card;
mod home_token;
mod logs;
mod protocol;
mod reading;
mod sandbox;
mod scene;
mod session;
mod starting;
mod upgrading;
mod waiting;
