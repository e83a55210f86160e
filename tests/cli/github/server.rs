//! As much of GitHub's documented REST and GraphQL APIs as `prd` uses through `gh`, over a bare repository.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Default)]
pub struct Hub {
    pub bare: PathBuf,
    pub pulls: Vec<Pull>,
    /// The check "lint" fails on every commit that lacks this file.
    pub lint_wants: Option<String>,
    pub is_rate_limited: bool,
}

#[derive(Default)]
pub struct Pull {
    pub head: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub is_closed: bool,
    pub merge_commit: Option<String>,
    /// Pushes after the merge do not move it.
    pub merged_head: Option<String>,
    pub reviews: Vec<Review>,
}

/// With one comment, on the first line of a file.
pub struct Review {
    pub can_push: bool,
    pub path: &'static str,
    pub text: &'static str,
}

struct Response {
    status: u16,
    headers: String,
    body: String,
}

impl From<Value> for Response {
    fn from(body: Value) -> Self {
        Response {
            status: 200,
            headers: "content-type: application/json\r\nx-oauth-scopes: repo, read:org\r\n".into(),
            body: body.to_string(),
        }
    }
}

pub fn start(socket: &Path, hub: Hub) -> Arc<Mutex<Hub>> {
    let listener = UnixListener::bind(socket).unwrap();
    let hub = Arc::new(Mutex::new(hub));
    let shared = Arc::clone(&hub);
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| serve(stream, &shared)));
    hub
}

fn serve(mut stream: UnixStream, hub: &Mutex<Hub>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    let path = head[0].split(' ').nth(1).unwrap();
    let Response { status, headers, body } =
        hub.lock().unwrap().answer(path, &serde_json::from_slice(&body).unwrap_or_default());
    _ = write!(stream, "HTTP/1.1 {status} Status\r\nconnection: close\r\n{headers}\r\n{body}");
}

impl Hub {
    fn git(&self, args: &[&str]) -> Option<String> {
        let output = Command::new("git").arg("-C").arg(&self.bare).args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    fn answer(&mut self, path: &str, body: &Value) -> Response {
        let (route, query) = path.split_once('?').unwrap_or((path, ""));
        let pull = |number: &str| number.parse::<usize>().unwrap() - 1;
        match route.split('/').skip(1).collect::<Vec<_>>()[..] {
            [""] => json!({}).into(),
            ["graphql"] if body["query"].as_str().unwrap().contains("UserCurrent") => {
                json!({"data": {"viewer": {"login": "dev"}}}).into()
            }
            _ if self.is_rate_limited => {
                Response { status: 403, ..json!({"message": "API rate limit exceeded"}).into() }
            }
            ["graphql"] => json!({"data": self.graphql(body["query"].as_str().unwrap(), &body["variables"])}).into(),
            ["repos", "o", "r", "pulls", number] => {
                self.pulls[pull(number)].base = body["base"].as_str().unwrap().into();
                json!({}).into()
            }
            ["repos", "o", "r", "pulls", number, list] => page(route, query, self.list(pull(number), list)),
            ["repos", "o", "r", "actions", "jobs", "9", "logs"] => Response {
                status: 302,
                headers: "location: https://api.github.com/stored-log\r\n".into(),
                body: String::new(),
            },
            ["stored-log"] => {
                let lines = ["a.txt:1: line too long", "##[error]Process completed with exit code 1.", "Cleaning up"];
                Response {
                    status: 200,
                    headers: String::new(),
                    body: lines.map(|line| format!("2026-01-01T00:00:00.0Z {line}\n")).concat(),
                }
            }
            _ => Response { status: 404, ..json!({"message": format!("{path} is not found")}).into() },
        }
    }

    fn list(&self, pull: usize, list: &str) -> Vec<Value> {
        let item = |(id, review): (u64, &Review)| match list {
            "reviews" => json!({"id": id, "state": "COMMENTED", "body": ""}),
            _ => {
                json!({"id": 100 + id, "pull_request_review_id": id, "path": review.path, "line": 1, "original_line": 1,
                "diff_hunk": "@@ -0,0 +1 @@\n+card 1", "body": review.text})
            }
        };
        (1..).zip(&self.pulls[pull].reviews).map(item).collect()
    }

    fn graphql(&mut self, query: &str, variables: &Value) -> Value {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let name = query.split_whitespace().skip_while(|word| !["query", "mutation"].contains(word)).nth(1).unwrap();
        let input = &variables["input"];
        match name.split('(').next().unwrap() {
            "RepositoryInfo" => {
                json!({"repository": {"id": "R", "name": "r", "owner": {"login": "o"}, "viewerPermission": "WRITE",
                "defaultBranchRef": {"name": "main"}}})
            }
            "PullRequestList" | "PullRequestForBranch" => {
                let branch = text(&variables["headBranch"]) + &text(&variables["headRefName"]);
                let nodes = (0..self.pulls.len()).map(|pull| self.node(pull));
                let states = variables["state"].as_array().cloned().unwrap_or(vec![json!("OPEN")]);
                let nodes: Vec<Value> =
                    nodes.filter(|node| node["headRefName"] == branch && states.contains(&node["state"])).collect();
                json!({"repository": {"pullRequests": {"totalCount": nodes.len(), "nodes": nodes}}})
            }
            "PullRequestCreate" => {
                let [head, base, title, body] =
                    ["headRefName", "baseRefName", "title", "body"].map(|key| text(&input[key]));
                self.pulls.push(Pull { head, base, title, body, ..Pull::default() });
                json!({"createPullRequest": {"pullRequest": self.node(self.pulls.len() - 1)}})
            }
            "PullRequestByNumber" => {
                json!({"repository": {"pullRequest": self.node(variables["pr_number"].as_u64().unwrap() as usize - 1)}})
            }
            "PullRequestClose" => {
                self.pulls[text(&input["pullRequestId"]).parse::<usize>().unwrap()].is_closed = true;
                json!({"closePullRequest": {"pullRequest": {"id": "0"}}})
            }
            "Reviews" => {
                let reviews = &self.pulls[variables["number"].as_u64().unwrap() as usize - 1].reviews;
                let at: usize = text(&variables["endCursor"]).parse().unwrap_or(0);
                let node =
                    json!({"fullDatabaseId": (at + 1).to_string(), "authorCanPushToRepository": reviews[at].can_push});
                let more = json!({"hasNextPage": at + 1 < reviews.len(), "endCursor": (at + 1).to_string()});
                json!({"repository": {"pullRequest": {"reviews": {"nodes": [node], "pageInfo": more}}}})
            }
            other => panic!("the query {other} is not served"),
        }
    }

    fn passes_lint(&self, commit: &str) -> bool {
        self.lint_wants.as_ref().is_none_or(|file| self.git(&["cat-file", "-e", &format!("{commit}:{file}")]).is_some())
    }

    fn node(&self, place: usize) -> Value {
        let pull = &self.pulls[place];
        let (owner, branch) = pull.head.split_once(':').unwrap_or(("o", &pull.head));
        let head = pull.merged_head.clone().or_else(|| self.git(&["rev-parse", "--verify", branch]));
        let is_clean = head.is_none() || self.git(&["merge-tree", "--write-tree", &pull.base, branch]).is_some();
        let check = json!({"__typename": "CheckRun", "name": "lint", "status": "COMPLETED",
            "conclusion": if self.passes_lint(branch) { "SUCCESS" } else { "FAILURE" },
            "detailsUrl": "https://github.com/o/r/actions/runs/8/job/9"});
        let status = json!({"__typename": "StatusContext", "context": "deploy", "state": "PENDING"});
        json!({
            "id": place.to_string(), "number": place + 1, "url": format!("https://github.com/o/r/pull/{}", place + 1),
            "state": if pull.merge_commit.is_some() { "MERGED" } else if pull.is_closed { "CLOSED" } else { "OPEN" },
            "baseRefName": pull.base, "headRefName": branch, "headRefOid": head,
            "isCrossRepository": owner != "o", "headRepositoryOwner": {"login": owner},
            "mergeable": if is_clean { "MERGEABLE" } else { "CONFLICTING" },
            "mergeCommit": pull.merge_commit.as_ref().map(|oid| json!({"oid": oid})),
            "updatedAt": format!("2026-01-01T00:00:{:02}Z", pull.reviews.len()),
            "statusCheckRollup": {"nodes": [{"commit": {"statusCheckRollup": {"contexts": {"nodes": [check, status]}}}}]},
        })
    }
}

/// One item a page, so that every list needs paging.
fn page(route: &str, query: &str, items: Vec<Value>) -> Response {
    let number: usize = query.split('&').find_map(|pair| pair.strip_prefix("page=")?.parse().ok()).unwrap_or(1);
    let mut response = Response::from(Value::from_iter(items.get(number - 1).cloned()));
    if number < items.len() {
        response.headers += &format!("link: <https://api.github.com{route}?page={}>; rel=\"next\"\r\n", number + 1);
    }
    response
}
