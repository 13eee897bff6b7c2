//! `--help`.

use wakeline_harness::User;

#[tokio::test]
async fn it_leads_with_a_developers_commands_and_gives_the_settings_once() {
    let user = User::new();
    let help = async |words: &[&str]| user.wakeline(words).await.ok().stdout;
    let all = help(&["--help"]).await;
    let place = |words: &str| all.find(words).unwrap_or_else(|| panic!("no {words} in {all}"));
    let in_order = ["Start here:", "  run ", "  ps ", "Jobs and wakes:", "  serve ", "--tls-ca"];
    assert!(in_order.map(place).is_sorted(), "{all}");

    for words in
        [&["run", "--help"][..], &["help", "ps"], &["job", "show", "-h"], &["why", "--help"]]
    {
        let page = help(words).await;
        assert!(
            page.contains("--json") && !page.contains("--url") && !page.contains("--tls"),
            "{page}"
        );
        assert!(!page.contains("continuation"), "{page}");
    }
    assert!(help(&["serve", "--help"]).await.contains("--tls-cert"));
    user.wakeline(&["run", "--lable", "x", "true"]).await.fails(2, "--label");
    user.wakeline(&["run", "--tenant", "acme", "true"]).await.fails(2, "cannot take --tenant");
}
