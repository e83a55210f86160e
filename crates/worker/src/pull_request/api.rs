//! The parts of GitHub's API that `gh pr` has no command for.

use prd_git::{Hosted, Repo, gh};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::halt::Result;

/// The API of one pull request.
pub(super) struct Api<'a> {
    repo: &'a Repo,
    hosted: Hosted,
    number: &'a str,
}

pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    Ok(serde_json::from_str(json).map_err(std::io::Error::from)?)
}

impl<'a> Api<'a> {
    pub fn new(repo: &'a Repo, url: &'a str) -> Result<Self> {
        let hosted = Hosted::parse(url).ok_or_else(|| std::io::Error::other(format!("{url} is no pull request")))?;
        Ok(Api { repo, hosted, number: url.rsplit('/').next().unwrap_or_default() })
    }

    /// `path` is within the repository.
    fn call(&self, path: &str, flags: &[&str]) -> prd_git::Result<String> {
        let Hosted { host, owner, name } = &self.hosted;
        gh(self.repo, &[&["api", &format!("repos/{owner}/{name}/{path}"), "--hostname", host], flags].concat())
    }

    /// Every page of the pull request's `reviews` or `comments`.
    pub fn list<T: DeserializeOwned>(&self, what: &str) -> Result<Vec<T>> {
        let pages = self.call(&format!("pulls/{}/{what}?per_page=100", self.number), &["--paginate"])?;
        let pages: serde_json::Result<Vec<Vec<T>>> = serde_json::Deserializer::from_str(&pages).into_iter().collect();
        Ok(pages.map_err(std::io::Error::from)?.into_iter().flatten().collect())
    }

    pub fn set_base(&self, base: &str) -> Result<()> {
        self.call(&format!("pulls/{}", self.number), &["--method", "PATCH", "--raw-field", &format!("base={base}")])?;
        Ok(())
    }

    /// There is none for a check that is no job of GitHub Actions, or whose log has expired.
    pub fn log(&self, details_url: &str) -> Result<Option<String>> {
        let job =
            details_url.split_once("/actions/runs/").and_then(|(_, rest)| rest.rsplit('/').next()?.parse::<u64>().ok());
        let Some(job) = job else { return Ok(None) };
        match self.call(&format!("actions/jobs/{job}/logs"), &[]) {
            Err(error) if ["HTTP 404", "HTTP 410"].iter().any(|status| error.to_string().contains(status)) => Ok(None),
            log => Ok(Some(log?)),
        }
    }

    /// Asked of each review, since someone who contributes from a fork may not list the collaborators. Returns the
    /// ids of the reviews whose authors have write access.
    pub fn reviews_by_writers(&self) -> Result<Vec<u64>> {
        let query = "query=query Reviews($owner: String!, $name: String!, $number: Int!, $endCursor: String) { \
            repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviews(first: 100, after: $endCursor) { \
            nodes { fullDatabaseId authorCanPushToRepository } pageInfo { hasNextPage endCursor } } } } }";
        let Hosted { host, owner, name } = &self.hosted;
        let owner = format!("owner={owner}");
        let name = format!("name={name}");
        let number = format!("number={}", self.number);
        let fields = ["-f", query, "-f", &owner, "-f", &name, "-F", &number];
        let pages = gh(self.repo, &[&["api", "graphql", "--hostname", host, "--paginate"], &fields[..]].concat())?;
        let mut ids = Vec::new();
        for page in serde_json::Deserializer::from_str(&pages).into_iter::<Value>() {
            let page = page.map_err(std::io::Error::from)?;
            let reviews =
                page["data"]["repository"]["pullRequest"]["reviews"]["nodes"].as_array().into_iter().flatten();
            let by_writers = reviews.filter(|review| review["authorCanPushToRepository"] == true);
            ids.extend(by_writers.filter_map(|review| review["fullDatabaseId"].as_str()?.parse::<u64>().ok()));
        }
        Ok(ids)
    }
}
