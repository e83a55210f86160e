//! A package registry for Cargo, npm and pip, each with one package named `dep`.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use crate::server::receive;

const PUBLISH: &str = r#"
mkdir -p cargo/3/d npm simple/dep dep-1.0.0/src package dep-1.dist-info

printf '[package]\nname = "dep"\nversion = "1.0.0"\nedition = "2021"\n' >dep-1.0.0/Cargo.toml
touch dep-1.0.0/src/lib.rs
tar czf dep.crate dep-1.0.0
echo '{"dl": "'$URL'/{crate}.crate"}' >cargo/config.json
sum=$(sha256sum dep.crate | cut -d' ' -f1)
echo '{"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "'$sum'"}' >cargo/3/d/dep

echo '{"name": "dep", "version": "1.0.0"}' >package/package.json
touch package/index.js
tar czf dep.tgz package
version='{"name": "dep", "version": "1.0.0", "dist": {"tarball": "'$URL'/dep.tgz"}}'
echo '{"name": "dep", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": '$version'}}' >npm/dep

printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' >dep-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >dep-1.dist-info/WHEEL
touch dep.py dep-1.dist-info/RECORD
python3 -m zipfile -c dep-1-py3-none-any.whl dep.py dep-1.dist-info
echo '<a href="/dep-1-py3-none-any.whl">dep-1-py3-none-any.whl</a>' >simple/dep/index.html
"#;

/// Serves the packages from `folder` until the process ends, and sets the package managers in `home` to use them.
///
/// npm's settings also get a decoy token. The address is one that clients reach through a proxy, unlike 127.0.0.1.
pub fn start_registry(folder: &Path, home: &Path) {
    let listener = TcpListener::bind("127.0.0.2:0").expect("loopback is up");
    let address = listener.local_addr().expect("the listener is bound");
    let url = format!("http://{address}");
    fs::create_dir_all(folder).unwrap();
    let mut publish = Command::new("sh");
    publish.args(["-ec", PUBLISH]).current_dir(folder).env_clear().env("URL", &url);
    assert!(publish.env("PATH", env::var_os("PATH").unwrap_or_default()).status().unwrap().success());
    for (file, text) in [
        (
            ".cargo/config.toml",
            format!("source.crates-io.replace-with = 'own'\nsource.own.registry = 'sparse+{url}/cargo/'"),
        ),
        (".npmrc", format!("registry={url}/npm/\n//{address}/:_authToken=DECOY\n")),
        (".config/pip/pip.conf", format!("[global]\nindex-url = {url}/simple/\n")),
    ] {
        let file = home.join(file);
        fs::create_dir_all(file.parent().expect("it is under home")).and_then(|()| fs::write(file, text)).unwrap();
    }
    let folder = folder.to_owned();
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(serve(stream, &folder))));
}

fn serve(mut stream: TcpStream, folder: &Path) -> io::Result<()> {
    let path = receive(&stream)?.path;
    let file = folder.join(path.trim_start_matches('/'));
    let kind = if file.is_dir() { "text/html" } else { "application/json" };
    let body = fs::read(if file.is_dir() { file.join("index.html") } else { file });
    let status = if body.is_ok() { "200 OK" } else { "404 Not Found" };
    let body = body.unwrap_or_default();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n",
        body.len()
    )?;
    stream.write_all(&body)
}
