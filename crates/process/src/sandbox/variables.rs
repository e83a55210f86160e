//! Which variables of the environment reach confined code.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::toolchains::PATH_VARIABLES;
use crate::secrets::signs;

/// A name that ends in `*` is a prefix.
const ORDINARY: &str = "HOME USER LOGNAME SHELL PWD LANG LANGUAGE LC_* TZ TERM COLORTERM COLUMNS LINES NO_COLOR \
    FORCE_COLOR CI SOURCE_DATE_EPOCH XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME PRD_PROCESS \
    CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CMAKE_* PKG_CONFIG* MACOSX_DEPLOYMENT_TARGET NIX_* \
    OMP_* OPENBLAS_* MKL_* CUDA_VISIBLE_DEVICES LOCALE_ARCHIVE \
    GIT_AUTHOR_* GIT_COMMITTER_* GIT_EDITOR GIT_CONFIG_NOSYSTEM \
    CARGO_* RUST_* RUSTC* RUSTFLAGS RUSTDOCFLAGS RUSTUP_* \
    NODE_ENV NODE_OPTIONS NODE_USE_ENV_PROXY npm_config_* NPM_CONFIG_* pnpm_config_* YARN_* COREPACK_* NVM_* BUN_CONFIG_REGISTRY \
    PYTHON* PIP_* UV_* POETRY_* PYENV_* CONDA_* ASDF_* MISE_* SDKMAN_* RBENV_* RUBYOPT \
    GOFLAGS GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE GOTOOLCHAIN GOOS GOARCH GO111MODULE CGO_* \
    JAVA_OPTS JAVA_TOOL_OPTIONS MAVEN_OPTS MAVEN_ARGS GRADLE_OPTS";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Variables {
    /// These pass whatever they hold.
    pub named: Vec<String>,
    /// These replace any inherited value.
    pub set: BTreeMap<String, String>,
}

impl Variables {
    /// The environment of a command, given that of its helper.
    pub fn apply(&self, inherited: impl Iterator<Item = (String, String)>) -> BTreeMap<String, String> {
        let passed = inherited.filter_map(|(name, value)| Some((name.clone(), self.pass(&name, &value)?)));
        passed.chain(self.set.clone()).collect()
    }

    /// The value that confined code gets for an inherited variable.
    pub fn pass(&self, name: &str, value: &str) -> Option<String> {
        let matches =
            |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
        if self.named.iter().any(|pattern| matches(pattern)) {
            return Some(value.to_owned());
        }
        let ordinary = ORDINARY.split(' ').chain(PATH_VARIABLES.split(' ')).any(matches);
        // Options can carry a secret too, as in `-Drepo.password=...`.
        let options = value.split(' ').filter_map(|word| Some(word.split_once('=')?.0));
        let harmless = || options.chain([name]).all(|name| signs::of_name(name).is_none());
        (ordinary && harmless()).then(|| signs::without_logins(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_the_ordinary_and_the_named() {
        let variables = Variables { named: vec!["NPM_TOKEN".into(), "APP_*".into()], ..Variables::default() };
        for name in ["LANG", "LC_ALL", "CARGO_BUILD_JOBS", "JAVA_HOME", "NPM_TOKEN", "APP_SECRET"] {
            assert_eq!(variables.pass(name, "a").as_deref(), Some("a"), "{name}");
        }
        for name in ["GITHUB_TOKEN", "SSH_AUTH_SOCK", "DATABASE_URL", "CARGO_REGISTRY_TOKEN", "npm_config__auth"] {
            assert_eq!(variables.pass(name, "a"), None, "{name}");
        }
        assert_eq!(variables.pass("MAVEN_OPTS", "-Xmx1g -Drepo.password=a"), None);
        assert_eq!(variables.pass("PIP_INDEX_URL", "https://me:a@mirror/simple").unwrap(), "https://mirror/simple");
    }
}
