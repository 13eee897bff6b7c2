//! docs/tutorial-host.md, with the Python SDK as `pip` installs it.

use std::fs;

use wakeline_harness::{Ran, User, eventually, in_repository, languages::python, when};

use super::{page::Page, shell::Shell};

#[tokio::test]
async fn an_author_sees_one_wake_across_a_restart_and_then_a_hold_and_the_fence() {
    let (user, mut page) = (with_an_offline_pip().await, Page::open("tutorial-host"));
    let mut in_the_clone = user.command("bash");
    in_the_clone.current_dir(in_repository("."));
    let mut first = Shell::like(&user, &in_the_clone).await;
    let mut second = Shell::open(&user).await;
    let save = |name, code| fs::write(user.home().join("host-tutorial").join(name), code).unwrap();

    first.runs(page.step()).await;
    let settings = page.step();
    first.runs(settings.clone()).await;
    second.runs(settings).await;

    save("host.py", page.block("python"));
    first.leaves_running(page.step()).await;
    host_comes_to_be_offline(&user, false).await;
    second.runs(page.step()).await;
    first.prints(&page.block("text")).await;

    first.ends_with("C-c").await;
    host_comes_to_be_offline(&user, true).await;
    second.runs(page.step()).await;
    second.comes_to_see(page.step()).await;
    first.leaves_running(page.step()).await;
    second.comes_to_see(page.step()).await;
    first.ends_with("C-c").await;

    save("runtime.py", page.block("python"));
    first.leaves_running(page.step()).await;
    first.types(&page.block("text"));
    first.prints(&page.block("text")).await;
    second.comes_to_see(page.step()).await;

    second.comes_to_see(page.step()).await;
    first.types(&page.block("text"));
    first.prints(&page.block("text")).await;
    second.runs(page.step()).await;
    second.comes_to_see(page.step()).await;
    second.runs(page.step()).await;

    first.ends_with("C-d").await;
    first.runs(page.step()).await;
    page.is_finished();
}

/// A reader takes longer to change terminals than the dispatcher does to notice.
async fn host_comes_to_be_offline(user: &User, is_offline: bool) {
    let home = user.home().join("host-tutorial/state");
    let show = ["--home", home.to_str().unwrap(), "conversation", "show", "printer:chat-1"];
    let look = async || when(user.json(&show).await, |it| it["host_offline"] == is_offline);
    eventually("the host come or go", look).await;
}

/// `pip` builds and installs the SDK, but finds the libraries among the tests' pinned ones.
async fn with_an_offline_pip() -> User {
    let mut user = User::new();
    let mut ask = user.command(python());
    ask.args(["-c", "import site; print(site.getsitepackages()[0])"]);
    user.set("PYTHONPATH", Ran::of(ask).await.ok().stdout.trim());
    let python = python().canonicalize().unwrap();
    std::os::unix::fs::symlink(python, user.bin().join("python3")).unwrap();
    // To pip, a false value of this variable means `--no-build-isolation`.
    user.set("PIP_NO_BUILD_ISOLATION", "false");
    user.set("PIP_NO_INDEX", "true").set("PIP_DISABLE_PIP_VERSION_CHECK", "true");
    user.set("VIRTUAL_ENV_DISABLE_PROMPT", "true");
    user
}
