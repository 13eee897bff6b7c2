//! What an image's build can see. `tests/image` builds the image itself.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use wakeline_harness::{Ran, in_repository, tool};

use super::files::write;

async fn shell(line: &str, folder: &Path) -> BTreeSet<String> {
    let mut shell = Command::new("sh");
    shell.args(["-ec", line]).current_dir(folder).env("BUILDAH", tool("deploy/bin/buildah"));
    shell.env("REPOSITORY", in_repository(""));
    Ran::of(shell).await.ok().stdout.lines().map(Into::into).collect()
}

#[tokio::test]
async fn it_has_every_source_and_no_key_or_local_state() {
    let scratch = tempfile::tempdir().unwrap();
    let context = scratch.path().join("context");
    fs::create_dir(&context).unwrap();
    let copy = r#"(cd "$REPOSITORY"; git ls-files -co --exclude-standard | tar -c --ignore-failed-read -T -) | tar -x"#;
    shell(copy, &context).await;
    let list = "find . ! -type d | cut -c3-";
    let sources = shell(list, &context).await;
    let dotted = [".env", ".env.local", "tls.key", "credentials.json", ".git/config"];
    for folder in ["", "services", "libs/cli", "tests/e2e", "proto"] {
        for name in dotted.into_iter().chain(["id_rsa", "token", "target/debug/a.rs"]) {
            write(&context.join(folder).join(name), "secret");
        }
    }
    for folder in ["libs/cli/src", "libs/sql/cache", "services/console/assets"] {
        dotted.iter().for_each(|name| write(&context.join(folder).join(name), "secret"));
    }
    write(&scratch.path().join("Dockerfile"), "FROM scratch\nCOPY . /\n");
    write(
        &scratch.path().join("policy.json"),
        r#"{"default": [{"type": "insecureAcceptAnything"}]}"#,
    );
    let build = r#""$BUILDAH" --root "$PWD/images" --runroot "$PWD/run" --storage-driver vfs build --quiet \
        --signature-policy policy.json --isolation chroot --network host --file Dockerfile --output seen context"#;
    shell(build, scratch.path()).await;

    let seen = shell(list, &scratch.path().join("seen")).await;
    assert_eq!(Vec::from_iter(seen.difference(&sources)), [""; 0]);
    let is_built = |path: &&String| {
        let parts = Vec::from_iter(path.split('/'));
        let is_rust = ["libs", "services"].contains(&parts[0])
            && !["python", "typescript"].contains(&parts[1]);
        is_rust && parts.len() > 3 && !["tests", "examples"].contains(&parts[2])
    };
    assert_eq!(Vec::from_iter(sources.difference(&seen).filter(is_built)), [""; 0]);
    assert!(!seen.iter().any(|path| path.ends_with(".env")));
}
