//! The system and the user's toolchains: all that confined code may read by default, besides the repository.

use std::env;
use std::path::{Path, PathBuf};

use super::paths::Paths;
use super::{Access, MACOS};
use crate::{Place, real};

const LINUX_SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /gnu/store /snap \
    /run/current-system /home/linuxbrew/.linuxbrew /var/lib/dpkg /var/lib/texmf /var/lib/gems /var/lib/ghc \
    /var/lib/ca-certificates /var/cache/fontconfig";
const MACOS_SYSTEM: &str = "/usr /bin /sbin /etc /opt /nix/store /Applications /Library /System/Library \
    /System/Cryptexes /System/Volumes/Preboot /var/db/timezone /var/db/dyld /var/db/xcode_select_link /var/select";
/// The system's own secrets, which a `prd` that runs as root could otherwise read.
const SYSTEM_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private \
    /etc/krb5.keytab /etc/apt/auth.conf /etc/apt/auth.conf.d /etc/kubernetes /etc/rancher /Library/Keychains";

/// Where toolchains install themselves, under the home folder.
const IN_HOME: &str = ".rustup .nvm .fnm .volta .pyenv .rbenv .asdf .sdkman .jdks .ghcup .opam .nix-profile sdk \
    .local/share/uv/python .local/share/mise .local/state/mise/trusted-configs .local/share/fnm .gradle/jdks \
    miniconda3 anaconda3 miniforge3 mambaforge micromamba .conda/envs .tool-versions .python-version .nvmrc \
    .cache/ms-playwright .cache/puppeteer Library/Caches/ms-playwright Library/Java";

/// Variables that hold paths of toolchains, libraries or certificates.
pub(super) const PATH_VARIABLES: &str = "RUSTUP_HOME NVM_DIR FNM_DIR VOLTA_HOME PYENV_ROOT RBENV_ROOT ASDF_DIR \
    ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR UV_PYTHON_INSTALL_DIR CONDA_PREFIX VIRTUAL_ENV JAVA_HOME M2_HOME MAVEN_HOME \
    GRADLE_HOME GOROOT GEM_HOME GEM_PATH ANDROID_HOME DOTNET_ROOT CUDA_HOME SDKROOT DEVELOPER_DIR NODE_PATH \
    LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH PLAYWRIGHT_BROWSERS_PATH SSL_CERT_FILE SSL_CERT_DIR \
    NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO GIT_SSL_CAINFO";

/// What programs need from beside their `bin` folder. The rest of its parent could be anything.
const BESIDE_BIN: &[&str] = &["lib", "lib64", "libexec", "include", "pyvenv.cfg"];
/// A file by which that parent is known to be a toolchain and nothing else: Go, a JDK, Maven, conda or Node.
const TOOLCHAIN_SIGNS: &[&str] = &["go.env", "lib/modules", "bin/m2.conf", "conda-meta", "include/node"];

/// Grants reading by guesswork, and so never of a whole folder that holds the user's own files.
pub(super) struct Toolchains<'a> {
    paths: &'a mut Paths,
    /// The home folder, and what else must not be given away as a whole.
    private: Vec<PathBuf>,
    place: &'a Place,
}

impl<'a> Toolchains<'a> {
    pub fn new(paths: &'a mut Paths, place: &'a Place) -> Self {
        let home = place.path("HOME").unwrap_or_default();
        let mut private = [".local/share", ".config", ".cache", ".cargo"].map(|name| home.join(name)).to_vec();
        private.extend([home, place.sandbox.checkout.clone(), env::temp_dir(), PathBuf::from("/tmp")]);
        Toolchains { paths, private: private.iter().map(|path| real(path)).collect(), place }
    }

    pub fn allow_defaults(&mut self) {
        let home = self.place.path("HOME").unwrap_or_default();
        for folder in if MACOS { MACOS_SYSTEM } else { LINUX_SYSTEM }.split(' ') {
            self.paths.allow_read(Path::new(folder));
        }
        for secret in SYSTEM_SECRETS.split(' ') {
            self.paths.hide(Path::new(secret));
        }
        // Either may lie inside a folder of the system, such as /opt or /usr/src.
        for folder in [&home, &self.place.sandbox.checkout] {
            let real = real(folder);
            if real.parent().is_some() && real != Path::new("/tmp") && !self.paths.rules.contains_key(&real) {
                self.paths.set(folder, Access::Hidden);
            }
        }
        for name in IN_HOME.split(' ') {
            self.allow(&home.join(name));
        }
        for list in PATH_VARIABLES.split(' ').filter_map(|name| self.place.path(name)) {
            env::split_paths(&list).for_each(|path| self.allow(&path));
        }
        for folder in self.place.search_path() {
            self.allow_programs(&folder);
        }
    }

    /// `program` is a path, or a name on `PATH`.
    pub fn allow_program(&mut self, program: &Path) {
        let mut candidates = self.place.search_path().into_iter().map(|folder| folder.join(program));
        let Some(file) = candidates.find(|file| file.is_file()).and_then(|file| self.paths.reach(&file)) else {
            return;
        };
        if let Some(folder) = file.parent() {
            self.allow_libraries(folder);
        }
        self.allow(&file);
    }

    fn allow_programs(&mut self, folder: &Path) {
        let Some(real) = self.paths.resolve(folder).filter(|real| !self.paths.is_untrusted(real)) else { return };
        self.allow_libraries(&real);
        self.allow(folder);
        // These hold hundreds of links, all to the system itself.
        if ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/nix"].iter().any(|system| real.starts_with(system)) {
            return;
        }
        for entry in real.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) && self.paths.is_visible(&real) {
                self.allow_program(&entry.path());
            }
        }
    }

    /// Allows what the programs in `folder`, a real path, need to run.
    fn allow_libraries(&mut self, folder: &Path) {
        let Some(parent) = folder.parent() else { return };
        if let Some(packages) = folder.ancestors().filter(|ancestor| ancestor.ends_with("node_modules")).last() {
            self.allow(packages);
        } else if folder.ends_with("shims") {
            self.allow(parent);
        } else if folder.ends_with("bin") || folder.ends_with("sbin") {
            if TOOLCHAIN_SIGNS.iter().any(|sign| parent.join(sign).exists()) {
                self.allow(parent);
            }
            BESIDE_BIN.iter().for_each(|name| self.allow(&parent.join(name)));
        }
    }

    fn allow(&mut self, path: &Path) {
        let Some(real) = self.paths.resolve(path) else { return };
        if !self.private.iter().any(|private| private.starts_with(&real)) {
            self.paths.allow_read(path);
        }
    }
}
