//! Runs `gh`, and names a remote's repository as it would.

use std::process::{Command, Stdio};

use crate::command::{REDIRECTS, TIME_LIMIT, finish};
use crate::{Remote, Repo, Result};

/// A repository at a forge.
#[derive(Clone, Debug, PartialEq)]
pub struct Hosted {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Hosted {
    /// From the address of a repository, or of a page in it. There is none for a path on this machine.
    pub fn parse(url: &str) -> Option<Hosted> {
        let (authority, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => url.split_once(':').filter(|(authority, _)| !authority.contains('/'))?,
        };
        let host = authority.rsplit('@').next()?;
        let host = if url.starts_with("http") { host } else { host.split(':').next()? };
        let mut parts = path.split('/').filter(|part| !part.is_empty());
        let owner = parts.next()?.to_owned();
        let name = parts.next()?.trim_end_matches(".git").to_owned();
        (!host.is_empty() && !host.starts_with('-')).then(|| Hosted { host: host.to_owned(), owner, name })
    }
}

impl Remote<'_> {
    fn url(self) -> Result<String> {
        self.repo.git().args(["remote", "get-url", "--", self.name]).text()
    }

    /// With an SSH alias replaced by the host that it stands for.
    pub fn hosted(self) -> Result<Option<Hosted>> {
        let url = self.url()?;
        let Some(mut hosted) = Hosted::parse(&url) else { return Ok(None) };
        if !url.starts_with("http") {
            let settings =
                finish(Command::new("ssh").args(["-G", &hosted.host]).stdin(Stdio::null()), TIME_LIMIT)?.stdout;
            let settings = String::from_utf8_lossy(&settings);
            let real = settings.lines().find_map(|line| line.strip_prefix("hostname ")).unwrap_or(&hosted.host);
            // GitHub also serves SSH on the port of HTTPS, under this name.
            hosted.host = real.replace("ssh.github.com", "github.com");
        }
        Ok(Some(hosted))
    }

    /// Runs `gh pr` on the repository of this remote. By itself, gh would prefer a remote named upstream.
    pub fn gh_pr(self, args: &[&str]) -> Result<String> {
        let repository = match self.hosted()? {
            Some(Hosted { host, owner, name }) => format!("{host}/{owner}/{name}"),
            None => self.url()?,
        };
        gh(self.repo, &[&["pr"], args, &["--repo", &repository]].concat())
    }
}

pub fn gh(repo: &Repo, args: &[&str]) -> Result<String> {
    let mut gh = Command::new("gh");
    REDIRECTS.iter().chain(&["CLICOLOR_FORCE", "GH_FORCE_TTY"]).for_each(|name| _ = gh.env_remove(name));
    gh.args(args).current_dir(&repo.checkout).env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1");
    let output = finish(gh.stdin(Stdio::null()), TIME_LIMIT);
    let output = output.map_err(|error| std::io::Error::other(format!("gh cannot be run: {error}")))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => {
            Err(std::io::Error::other(format!("gh {} {} failed: {}", args[0], args[1], text(&output.stderr))).into())
        }
    }
}

#[test]
fn reads_each_form_of_address() {
    let expected = Hosted { host: "host".into(), owner: "o".into(), name: "r".into() };
    for url in [
        "git@host:o/r.git",
        "host:o/r",
        "ssh://git@host:22/o/r.git",
        "https://me:key@host/o/r/",
        "https://host/o/r/pull/7",
    ] {
        assert_eq!(Hosted::parse(url).as_ref(), Some(&expected), "{url}");
    }
    for url in ["../remote.git", "/srv/a:b/c/d", "file:///srv/o/r.git", "-oProxyCommand=x:o/r"] {
        assert_eq!(Hosted::parse(url), None, "{url}");
    }
}
