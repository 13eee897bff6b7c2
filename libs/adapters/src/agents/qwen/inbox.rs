//! Qwen Code's cross-session protocol, version 1: one message out, and its receipts back.

use std::{fs, future::pending, io, time::Duration};

use futures::FutureExt;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    time::timeout,
};
use wakeline_domain::{Answer, Wake};

use crate::{
    heading::headed,
    transcribed::{
        Profile, Rejection,
        open_session::{Inbox, OpenSession},
    },
};

const RECEIPT_BYTES: u64 = 64 * 1024;
const RECEIPT_DEADLINE: Duration = Duration::from_secs(5);

/// The session's inbox, if Qwen Code's own registry agrees. One that was started from another's shell
/// can hand its hooks that one's address.
pub fn of<'a>(profile: &Profile, opened: &'a OpenSession) -> Result<&'a Inbox, String> {
    let record = fs::read(profile.folder.join(format!("sessions/{}.json", opened.agent.pid)));
    let record: Value = serde_json::from_slice(&record.unwrap_or_default()).unwrap_or_default();
    let agrees = |inbox: &&Inbox| {
        record["sessionId"] == opened.session.as_str()
            && record["ipcPath"].as_str() == inbox.socket.to_str()
    };
    opened.inbox.as_ref().filter(agrees).ok_or_else(|| {
        "this Qwen Code has no inbox for the session: only its terminal UI has one, and only with \
         `agents.crossSessionMessaging` on"
            .into()
    })
}

pub async fn send(profile: &Profile, opened: &OpenSession, wake: &Wake) -> io::Result<Rejection> {
    let inbox = of(profile, opened).map_err(io::Error::other)?;
    let receipts = tempfile::Builder::new()
        .prefix(&format!("{}.", std::process::id()))
        .suffix(".sock")
        .make_in(profile.open_sessions().folder(), |path| UnixListener::bind(path))?;
    let id = wake.delivery.id.to_string();
    let auth = json!({ "msgV": 1, "type": "auth", "token": inbox.token });
    let frame = json!({
        "msgV": 1, "msgId": id, "type": "user", "toSessionId": opened.session,
        "from": receipts.path().to_str(), "fromName": "Wakeline",
        "message": { "role": "user", "content": headed(wake) },
    });
    let mut stream = UnixStream::connect(&inbox.socket).await?;
    Ok(async move {
        // Even a write that fails may have carried the frame, so only a receipt settles it.
        _ = stream.write_all(format!("{auth}\n{frame}\n").as_bytes()).await;
        _ = stream.shutdown().await;
        until_rejected(receipts, &id).await
    }
    .boxed())
}

async fn until_rejected(receipts: NamedTempFile<UnixListener>, id: &str) -> Answer {
    while let Ok((stream, _)) = receipts.as_file().accept().await {
        let mut text = String::new();
        _ = timeout(RECEIPT_DEADLINE, stream.take(RECEIPT_BYTES).read_to_string(&mut text)).await;
        let frames = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut ours = frames.filter(|frame| frame["origMsgId"] == id);
        if let Some(answer) = ours.find_map(|frame| rejection(frame["status"].as_str()?)) {
            return answer;
        }
    }
    pending().await
}

/// `delivered` is not among these, and proves nothing: it means queued in memory.
fn rejection(status: &str) -> Option<Answer> {
    Some(match status {
        "refused" => Answer::refused("Qwen Code's `agents.crossSessionInbound` is `refuse`"),
        "denied" => Answer::refused("the user turned the wake down in Qwen Code"),
        "expired" => Answer::not_now("Qwen Code exited or stopped holding the wake, unread"),
        "misaddressed" => Answer::not_now("Qwen Code has gone on to another session"),
        "dropped" => Answer::failed("Qwen Code's inbox is full, or over its rate limit"),
        _ => return None,
    })
}
