//! The operator's file: which issuers are trusted, and what their tokens may do.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;
use wakeline_domain::{HostPattern, Rights, Scope, Tenant, limits};

use super::keys::{KeySource, guarded};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuers {
    issuers: Vec<Issuer>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Issuer {
    pub issuer: String,
    audience: String,
    keys_url: Option<String>,
    keys_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    token_file: Option<PathBuf>,
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    /// Each is a claim's name or a JSON pointer, and its value. A last `*` matches the rest.
    claims: BTreeMap<String, String>,
    tenant: Tenant,
    scopes: Vec<Scope>,
    /// `{CLAIM}` stands for that claim's value.
    #[serde(default)]
    hosts: Vec<String>,
}

impl Issuers {
    pub fn parse(text: &str) -> Result<Vec<Issuer>> {
        let Self { issuers } = serde_saphyr::from_str(text.trim_start_matches('\u{feff}'))?;
        let mut names = HashSet::new();
        for issuer in &issuers {
            ensure!(names.insert(&issuer.issuer), "{} is listed twice", issuer.issuer);
            issuer.check().with_context(|| format!("the issuer {}", issuer.issuer))?;
        }
        Ok(issuers)
    }
}

impl Issuer {
    fn check(&self) -> Result<()> {
        ensure!(!self.audience.is_empty(), "it needs an audience");
        match (&self.keys_url, &self.keys_file) {
            (url, None) => _ = guarded(url.as_ref().unwrap_or(&self.issuer))?,
            (url, Some(_)) => ensure!(url.is_none(), "give keysUrl or keysFile, and not both"),
        }
        // Or the issuer's configuration would choose who is shown that token.
        ensure!(self.token_file.is_none() || self.keys_url.is_some(), "tokenFile needs keysUrl");
        let mut rules = self.rules.iter().zip(1..);
        rules.try_for_each(|(rule, number)| rule.check().with_context(|| format!("rule {number}")))
    }

    pub fn key_source(&self) -> KeySource {
        KeySource {
            issuer: self.issuer.clone(),
            url: self.keys_url.clone(),
            file: self.keys_file.clone(),
            ca_file: self.ca_file.clone(),
            token_file: self.token_file.clone(),
        }
    }

    /// What the first rule that matches gives, or why there is nothing.
    pub fn grant(&self, claims: &Value, subject: &str) -> Result<(Tenant, Rights), String> {
        let audiences =
            claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), |all| all);
        if !audiences.iter().any(|audience| *audience == *self.audience) {
            return Err(format!("its audience must be {:?}", self.audience));
        }
        let rule = self.rules.iter().find(|rule| rule.matches(claims));
        let rule = rule.ok_or_else(|| format!("no rule admits {subject:?}"))?;
        let rights = rule.rights(&|name| claim(claims, name)).map_err(|why| why.to_string())?;
        Ok((rule.tenant.clone(), rights))
    }
}

fn claim(claims: &Value, name: &str) -> Option<String> {
    match if name.starts_with('/') { claims.pointer(name) } else { claims.get(name) }? {
        Value::String(text) => Some(text.clone()),
        plain @ (Value::Bool(_) | Value::Number(_)) => Some(plain.to_string()),
        _ => None,
    }
}

impl Rule {
    fn check(&self) -> Result<()> {
        // An issuer such as a CI service gives anybody a token, with any audience.
        let narrows = |(name, value): (&String, &String)| {
            !["iss", "aud"].contains(&name.trim_start_matches('/')) && value != "*"
        };
        ensure!(self.claims.iter().any(narrows), "its claims would match every token; name a sub");
        for (name, value) in &self.claims {
            let start = value.strip_suffix('*').unwrap_or(value);
            ensure!(!start.contains('*'), "the claim {name} may have a * only at its end");
        }
        ensure!(self.hosts.len() <= limits::TOKEN_HOSTS, "it names more than 64 hosts");
        self.rights(&|_| Some("value".into()))?.check().map_err(|why| anyhow!("its rights {why}"))
    }

    fn matches(&self, claims: &Value) -> bool {
        self.claims.iter().all(|(name, wanted)| {
            claim(claims, name).is_some_and(|value| match wanted.strip_suffix('*') {
                Some(start) => value.starts_with(start),
                None => value == *wanted,
            })
        })
    }

    fn rights(&self, claim: &dyn Fn(&str) -> Option<String>) -> Result<Rights> {
        let hosts = self.hosts.iter().map(|host| filled(host, claim)).collect::<Result<_>>()?;
        Ok(Rights { scopes: self.scopes.clone(), hosts, job: None })
    }
}

fn filled(template: &str, claim: &dyn Fn(&str) -> Option<String>) -> Result<HostPattern> {
    let (mut host, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('{') {
        let (name, after) =
            after.split_once('}').with_context(|| format!("{template} lacks a }}"))?;
        // A claim must not widen the pattern.
        let value = claim(name).filter(|value| !value.is_empty() && !value.contains('*'));
        host += &(before.to_owned()
            + &value.with_context(|| format!("its claim {name} names no host"))?);
        rest = after;
    }
    (host + rest).parse().map_err(|why| anyhow!("the host {template} {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FILE: &str = "issuers:
  - issuer: https://ci.test
    audience: wakeline
    rules:
      - claims: {sub: 'repo:acme/*', ref_protected: true}
        tenant: acme
        scopes: [wake]
        hosts: ['{/pod/name}-*']
";

    fn grant(file: &str, claims: Value) -> String {
        let granted = Issuers::parse(file).unwrap()[0].grant(&claims, "it");
        granted.map_or_else(|why| why, |(tenant, rights)| format!("{tenant} {}", rights.hosts[0]))
    }

    #[test]
    fn a_token_gets_only_what_a_rule_gives_to_all_of_its_claims() {
        let with = |name: &str, value: Value| {
            let pod = json!({ "name": "a" });
            let mut claims = json!({ "aud": "wakeline", "sub": "repo:acme/x", "ref_protected": "true", "pod": pod });
            claims[name] = value;
            claims
        };
        for (name, value, expected) in [
            ("aud", json!(["other", "wakeline"]), "acme a-*"),
            ("ref_protected", json!(true), "acme a-*"),
            ("aud", json!("other"), "its audience must be \"wakeline\""),
            ("sub", json!("repo:acme-evil/x"), "no rule admits \"it\""),
            ("ref_protected", json!(null), "no rule admits \"it\""),
            ("pod", json!({ "name": "*" }), "its claim /pod/name names no host"),
            ("pod", json!({ "name": "" }), "its claim /pod/name names no host"),
        ] {
            let resaved = format!("\u{feff}# ours\n\n{FILE}").replace('\n', "\r\n");
            for file in [FILE, &resaved] {
                assert_eq!(grant(file, with(name, value.clone())), expected);
            }
        }
    }

    #[test]
    fn a_mistake_in_the_file_is_refused_by_name() {
        for (from, to, words) in [
            ("https://ci", "http://ci", "must start with https://"),
            ("audience", "audiense", "audiense"),
            ("'repo:acme/*', ref_protected: true", "'*'", "rule 1: its claims would match every"),
            ("repo:acme/*", "*:acme", "a * only at its end"),
            ("[wake]", "[runner]", "can name hosts only for"),
            ("name}", "name", "lacks a }"),
            ("    rules:", "    tokenFile: /t\n    rules:", "tokenFile needs keysUrl"),
        ] {
            let problem = format!("{:#}", Issuers::parse(&FILE.replace(from, to)).err().unwrap());
            assert!(problem.contains(words), "{problem}");
        }
    }
}
