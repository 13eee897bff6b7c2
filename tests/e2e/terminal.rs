//! The terminal that other tests read: they rely on its screen and its exit code.

use wakeline_harness::{Terminal, User};

#[tokio::test]
async fn a_programs_last_words_are_on_the_screen_when_it_has_ended() {
    let user = User::new();
    for code in 0..10 {
        // So much that the terminal is still reading it when the program ends.
        let script = format!("seq 20000; printf 'last words'; exit {code}");
        let terminal = Terminal::run(user.command("sh").args(["-c", &script]));
        assert_eq!(terminal.exits().await, code);
        assert!(terminal.screen().contains("last words"));
    }
}

#[tokio::test]
async fn ctrl_c_ends_the_program_and_not_the_terminal() {
    let user = User::new();
    let terminal = Terminal::run(user.command("sh").args(["-c", "echo ready; exec cat"]));
    terminal.shows("ready").await;
    terminal.press("C-c");
    assert_eq!(terminal.exits().await, 130);
}

#[tokio::test]
async fn a_line_whose_keys_were_dropped_is_typed_again() {
    let user = User::new();
    let drops = "stty -echo -icanon; echo ready; head -c 5 >/dev/null; stty echo icanon";
    let script = format!(r#"{drops}; read -r line; echo "[$line]""#);
    let terminal = Terminal::run(user.command("sh").args(["-c", &script]));
    terminal.shows("ready").await;
    terminal.submit("hello").await;
    terminal.shows("[hello]").await;
}
