//! Starting another program. Windows itself finds only an `.exe`, and can't run a `.ps1`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Those that may be left off, in the order that cmd.exe tries them, and then PowerShell's.
const EXTENSIONS: [&str; 5] = [".com", ".exe", ".bat", ".cmd", ".ps1"];

/// A helper, which is looked for in `PATH` unless `name` is a path.
pub fn helper(name: impl AsRef<OsStr>) -> Command {
    let name = Path::new(&name);
    command(find(name).as_deref().unwrap_or(name))
}

/// The file that `name` stands for: in `PATH`, unless it is a path.
pub fn find(name: &Path) -> Option<PathBuf> {
    if name.components().count() > 1 {
        return with_extension(name);
    }
    let folders = env::var_os("PATH")?;
    let mut folders = env::split_paths(&folders).filter(|folder| folder.is_absolute());
    folders.find_map(|folder| with_extension(&folder.join(name)))
}

/// Runs this file. Rust hands a batch file to cmd.exe, and escapes its arguments so that they stay text.
pub fn command(file: &Path) -> Command {
    if !file.extension().is_some_and(|it| it.eq_ignore_ascii_case("ps1")) || !file.is_file() {
        return Command::new(file);
    }
    let built_in = || {
        let root = PathBuf::from(env::var_os("SystemRoot").unwrap_or(r"C:\Windows".into()));
        root.join(r"System32\WindowsPowerShell\v1.0\powershell.exe")
    };
    let mut command = Command::new(find(Path::new("pwsh.exe")).unwrap_or_else(built_in));
    // Unlike `-Command`, `-File` doesn't read the arguments as code.
    command.args(["-NoProfile", "-File"]).arg(file);
    command
}

/// A file with no extension is passed over: npm, for one, puts a shell script beside each `.cmd`.
fn with_extension(path: &Path) -> Option<PathBuf> {
    let extended = EXTENSIONS.map(|it| OsString::from_iter([path.as_os_str(), it.as_ref()]).into());
    let as_given = path.extension().map(|_| path.to_owned());
    as_given.into_iter().chain(extended).find(|file| file.is_file())
}
