//! A wake on an open session's socket. The adapter writes one letter and ends its side. The taker answers with
//! one byte before it passes the wake on, so an end of stream without that means no turn.

use std::{future::pending, io, path::PathBuf};

use futures::{FutureExt, future::BoxFuture};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
};
use wakeline_domain::{Answer, ConversationId, Wake};

use super::open_session::{OpenSession, OpenSessions};
use crate::heading::headed;

#[derive(Serialize, Deserialize)]
pub struct Letter {
    pub session: ConversationId,
    pub text: String,
}

pub fn socket(open_sessions: &OpenSessions, opened: &OpenSession) -> PathBuf {
    open_sessions.file(opened.agent.pid, "sock")
}

pub async fn send(
    open_sessions: &OpenSessions,
    opened: &OpenSession,
    wake: &Wake,
) -> io::Result<BoxFuture<'static, Answer>> {
    let letter = Letter { session: opened.session.clone(), text: headed(wake) };
    let letter = serde_json::to_vec(&letter)?;
    let mut stream = UnixStream::connect(socket(open_sessions, opened)).await?;
    Ok(async move {
        _ = stream.write_all(&letter).await;
        _ = stream.shutdown().await;
        match stream.read_u8().await {
            Ok(_) => pending().await,
            Err(_) => Answer::not_now("the agent stopped listening"),
        }
    }
    .boxed())
}
