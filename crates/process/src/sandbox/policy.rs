//! All that one confined command may do, as data that bubblewrap, Seatbelt and agents' file tools are each given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::network::Network;
use super::paths::Paths;
use super::toolchains::Toolchains;
use super::variables::Variables;
use super::{Access, MACOS, Needs, caches, git, mirrors};
use crate::Place;

/// The file in a command's private folder that holds its policy.
const FILE: &str = "policy.json";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Policy {
    pub paths: Paths,
    pub variables: Variables,
    pub network: Network,
    /// Maven's repository, which no variable of its own can move.
    maven: PathBuf,
}

impl Policy {
    /// `scratch` is the command's private folder, and gets the copies of settings.
    pub fn new(place: &Place, needs: &Needs, scratch: &Path) -> io::Result<Policy> {
        let mut policy = Policy::default();
        policy.allow_variables(place, needs);
        let caches = policy.allow_writing(place, needs, scratch)?;
        policy.allow_reading(place, needs);
        policy.allow_network(place, needs);
        mirrors::allow(&mut policy, place, &caches, scratch)?;
        let commits = !needs.read_only && (needs.commits || place.sandbox.commits);
        git::allow(&mut policy, place, commits, scratch)?;
        policy.restrict(place, needs, scratch);
        Ok(policy)
    }

    pub fn save(&self, scratch: &Path) -> io::Result<()> {
        fs::write(scratch.join(FILE), serde_json::to_vec(self)?)
    }

    pub fn load(scratch: &Path) -> io::Result<Policy> {
        Ok(serde_json::from_slice(&fs::read(scratch.join(FILE))?)?)
    }

    /// Points a variable at a path.
    pub fn set(&mut self, variable: &str, path: &Path) {
        self.variables.set.insert(variable.to_owned(), path.display().to_string());
    }

    /// The whole environment of the command, but for the proxy's address.
    pub fn environment(&self, inherited: impl Iterator<Item = (String, String)>) -> BTreeMap<String, String> {
        let mut environment = self.variables.apply(inherited);
        let options = environment.entry("MAVEN_OPTS".into()).or_default();
        *options += &format!(" -Dmaven.repo.local={}", self.maven.display());
        environment
    }

    fn allow_variables(&mut self, place: &Place, needs: &Needs) {
        let given = place.env.iter().map(|(name, _)| name);
        self.variables.named = given.chain(&place.sandbox.env).chain(&needs.env).cloned().collect();
        self.variables.set.extend(needs.set.iter().cloned());
        // The helper's own lacks the worktree's folders.
        self.set("PATH", &place.path("PATH").unwrap_or_default());
    }

    /// Returns the folder of the caches.
    fn allow_writing(&mut self, place: &Place, needs: &Needs, scratch: &Path) -> io::Result<PathBuf> {
        self.paths.set(&place.dir, if needs.read_only { Access::Read } else { Access::Write });
        self.paths.distrust(&place.dir);
        let caches = caches::allow(self, place)?;
        self.maven = caches.join("other/maven/repository");
        // On Linux, each command has a `/tmp` of its own.
        self.set("TMPDIR", Path::new("/tmp"));
        if needs.lasting_tmp || MACOS {
            let tmp = scratch.join("tmp");
            fs::create_dir(&tmp)?;
            self.paths.allow_write(&tmp);
            self.set("TMPDIR", &tmp);
        }
        for path in place.sandbox.writable.iter().chain(&needs.writable) {
            let missing_part = path.ancestors().find_map(|ancestor| self.paths.resolve(ancestor));
            if missing_part.is_some_and(|start| !self.paths.is_untrusted(&start)) {
                // What can't be made is left out, and the tool that needs it says so.
                let _ = fs::create_dir_all(path);
            }
            self.paths.allow_write(path);
        }
        Ok(caches)
    }

    fn allow_reading(&mut self, place: &Place, needs: &Needs) {
        let named = || place.sandbox.readable.iter().chain(&needs.readable);
        let mut toolchains = Toolchains::new(&mut self.paths, place);
        toolchains.allow_defaults();
        needs.programs.iter().for_each(|program| toolchains.allow_program(Path::new(program)));
        named().filter(|path| path.is_file()).for_each(|file| toolchains.allow_program(file));
        named().for_each(|path| self.paths.allow_read(path));
    }

    fn allow_network(&mut self, place: &Place, needs: &Needs) {
        let sandbox = &place.sandbox;
        self.network = Network::with_registries();
        self.network.hosts.extend(sandbox.hosts.iter().chain(&needs.hosts).map(|host| host.to_ascii_lowercase()));
        self.network.ports.extend(&sandbox.ports);
        needs.addresses.iter().for_each(|text| self.network.admit_addresses(text));
        for socket in &sandbox.sockets {
            self.network.sockets.extend(self.paths.resolve(socket));
            self.paths.allow_read(socket);
        }
    }

    /// Takes back what no widening by the user is meant to give.
    fn restrict(&mut self, place: &Place, needs: &Needs, scratch: &Path) {
        // It holds this policy, and those of other commands.
        self.paths.hide(scratch.parent().unwrap_or(scratch));
        let claude = place.folder("CLAUDE_CONFIG_DIR", ".claude").map(|folder| folder.join(".credentials.json"));
        let codex = place.folder("CODEX_HOME", ".codex").map(|folder| folder.join("auth.json"));
        for login in claude.iter().chain(&codex).filter(|login| !needs.writable.contains(login)) {
            self.paths.hide(login);
        }
        needs.protected.iter().for_each(|path| self.paths.protect(path));
        needs.hidden.iter().for_each(|path| self.paths.hide(path));
    }
}
