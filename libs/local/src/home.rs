use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{Context, Error, Result};
use crate::files;
use crate::records::{Launch, StackFile};

/// Within a home: where its services listen for its owner.
pub(crate) const SOCKET: &str = "stack/socket";
const GENERATED_TOKEN: &str = "wkl_";

/// The folder that holds all of one installation's local state, its database included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    root: PathBuf,
}

impl Home {
    /// The given folder, else `WAKELINE_HOME`, else the platform's state folder.
    ///
    /// This creates nothing, so a process that outlives its home does not bring it back.
    pub fn locate(given: Option<PathBuf>) -> Result<Self> {
        let named = given.or_else(|| std::env::var_os("WAKELINE_HOME").map(PathBuf::from));
        let root = match named.filter(|path| !path.as_os_str().is_empty()) {
            Some(path) => path,
            None => {
                let platform =
                    etcetera::base_strategy::choose_native_strategy().map_err(|_| Error::NoHome)?;
                platform.state_dir().unwrap_or_else(|| platform.data_dir()).join("wakeline")
            }
        };
        Ok(Self { root: std::path::absolute(&root).cannot("resolve", &root)? })
    }

    /// Creates the home and its folders if they are missing, and closes it to other users.
    pub fn create(&self) -> Result<()> {
        const STICKY: u32 = 0o1000;
        let unfit = |problem| Err(Error::UnfitHome { path: self.root.clone(), problem });
        if self.root.is_file() {
            return unfit("is a file");
        }
        if self.root.to_str().is_none() {
            return unfit("has a name that is not UTF-8");
        }
        files::create_dir(&self.root)?;
        let found = fs::metadata(&self.root).cannot("read", &self.root)?;
        if found.mode() & STICKY != 0 || self.root.parent().is_none() {
            return unfit("is shared by all users");
        }
        if found.uid() != rustix::process::geteuid().as_raw() {
            return unfit("belongs to another user");
        }
        if found.mode() & 0o077 != 0 {
            fs::set_permissions(&self.root, Permissions::from_mode(0o700))
                .cannot("protect", &self.root)?;
        }
        [self.jobs_dir(), self.hosts_dir(), self.logs_dir(), self.stack_dir()]
            .iter()
            .try_for_each(|dir| files::create_dir(dir))
    }

    /// Whether Wakeline has ever kept anything here.
    pub fn exists(&self) -> bool {
        self.stack_dir().is_dir() && self.jobs_dir().is_dir() && self.hosts_dir().is_dir()
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The runner's spool.
    pub fn jobs_dir(&self) -> PathBuf {
        self.root.join("jobs")
    }

    /// One `NAME.json` for each adapter that the stack should run, and the adapters' ledgers.
    pub fn hosts_dir(&self) -> PathBuf {
        self.root.join("hosts")
    }

    /// Lists the agents' profiles that `setup` has changed outside their usual folders.
    pub fn profiles_file(&self) -> PathBuf {
        self.hosts_dir().join("profiles")
    }

    /// A folder for each host of the ACP bridge.
    pub fn acp_dir(&self) -> PathBuf {
        self.path().join("acp")
    }

    /// The private cluster, for [`crate::postgres::Cluster::prepare`].
    pub fn postgres_dir(&self) -> PathBuf {
        self.root.join("postgres")
    }

    pub fn logs_dir(&self) -> PathBuf {
        self.root.join("logs")
    }

    /// The log of the stack's process of this name.
    pub fn log_file(&self, process: &str) -> PathBuf {
        self.logs_dir().join(format!("{process}.log"))
    }

    pub fn token_file(&self) -> PathBuf {
        self.root.join("token")
    }

    pub(crate) fn socket_url(&self) -> String {
        format!("unix:{}", self.root.join(SOCKET).display())
    }

    /// The names of the adapters that the stack should run, sorted.
    pub fn adapters(&self) -> std::io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in files::if_present(fs::read_dir(self.hosts_dir()))?.into_iter().flatten() {
            let file = entry?.file_name();
            let name = file.to_str().and_then(|file| file.strip_suffix(".json"));
            // Not drafts, editors' leftovers, or anything that would read as a flag.
            names.extend(
                name.filter(|name| name.starts_with(char::is_alphanumeric)).map(Into::into),
            );
        }
        names.sort();
        Ok(names)
    }

    /// The keeper's locks and records.
    pub(crate) fn stack_dir(&self) -> PathBuf {
        self.root.join("stack")
    }

    pub(crate) fn keeper_lock(&self) -> PathBuf {
        self.stack_dir().join("keeper.lock")
    }

    /// Has [`Self::token`] make a new one. False if the user chose this one, which then stays.
    pub(crate) fn discard_generated_token(&self) -> Result<bool> {
        let is_generated = self.token()?.starts_with(GENERATED_TOKEN);
        if is_generated {
            files::remove(&self.token_file())?;
        }
        Ok(is_generated)
    }

    /// The secrets that this home keeps on disk, as variables. A job can read them, and so print them.
    pub fn secrets(&self) -> Vec<(OsString, OsString)> {
        let settings = Launch::read(self).map(|launch| launch.settings).unwrap_or_default();
        let all = [
            ("WAKELINE_TOKEN", fs::read_to_string(self.token_file()).ok()),
            ("WAKELINE_TOKEN", settings.remote.and_then(|remote| remote.token)),
            ("WAKELINE_DATABASE_URL", settings.database_url),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
    }

    /// The token that the local services demand on their port, created on first use.
    pub fn token(&self) -> Result<String> {
        let path = self.token_file();
        if !path.exists() {
            self.create()?;
            let mut secret = [0; 32];
            getrandom::fill(&mut secret).map_err(std::io::Error::other).cannot("create", &path)?;
            let hex: String = secret.iter().map(|byte| format!("{byte:02x}")).collect();
            let draft = files::draft(&path, format!("{GENERATED_TOKEN}{hex}").as_bytes());
            let draft = draft.and_then(|draft| draft.as_file().sync_data().map(|()| draft));
            // Of those who race here one wins, and all go on to read the winner's token.
            match draft.and_then(|draft| Ok(draft.persist_noclobber(&path)?)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                other => drop(other.cannot("create", &path)?),
            }
        }
        let bytes = fs::read(&path).cannot("read", &path)?;
        let token = bytes.trim_ascii();
        if token.is_empty() || !token.iter().all(u8::is_ascii_graphic) {
            return Err(Error::BadToken { path });
        }
        Ok(String::from_utf8_lossy(token).into_owned())
    }
}
