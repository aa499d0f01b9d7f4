//! Finding the repository, the envelope and the spike that a command is about.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Layout, Record, State, Store};
use crate::envelope::{DEFAULT_FOLDER, Exam};
use crate::files::{self, Lock};
use crate::git::Repo;
use crate::process::interrupt;
use crate::room::Pool;
use crate::rules::FullVerdict;
use crate::sandbox::{ExtraPaths, Sandbox, SandboxSite};
use crate::{Error, Progress, RepoPath, Result, Silent, text};

/// What the user said about which spike they mean.
#[derive(Debug, Clone, Default)]
pub struct Selector {
    pub envelope: Option<PathBuf>,
    /// A spike's id or its start, or the id of one of its verdicts.
    pub id: Option<String>,
}

/// A repository and its store, as seen from one folder.
#[derive(Debug, Clone)]
pub struct Project {
    pub repo: Repo,
    pub store: Store,
    /// The spike whose workspace the folder is in.
    pub here: Option<Record>,
    pub dir: PathBuf,
}

/// A spike that no other command will close while this is held.
pub struct Spike {
    pub record: Record,
    pub(crate) lock: Lock,
}

impl Project {
    /// Finds the project that holds `dir`. From a workspace, that is the repository that it was
    /// opened from, and git is not asked.
    pub fn find(dir: &Path) -> Result<Self> {
        let dir = files::resolve(dir);
        match Store::around(&dir)? {
            Some((store, record)) => {
                Ok(Self { repo: record.repo.clone(), store, here: Some(record), dir })
            }
            None => Self::checkout(&dir),
        }
    }

    /// The checkout that holds `dir`, even if it is a workspace.
    pub fn checkout(dir: &Path) -> Result<Self> {
        let dir = files::resolve(dir);
        // An agent has had the config and hooks of such a repository to itself.
        if let Ok(Some((_, record))) = Store::around(&dir)
            && record.layout != Layout::Worktree
        {
            return Err(Error::new("this is an agent's workspace")
                .hint(format!("run this in {}", record.repo.root.display())));
        }
        let repo = Repo::discover(&dir)?;
        Ok(Self { store: Store::of(&repo)?, repo, here: None, dir })
    }

    pub fn pool(&self) -> Pool {
        Pool(self.store.rooms())
    }

    /// The envelope's folder: the nearest one of that name from here up, or else the one at the root.
    pub fn envelope(&self, named: Option<&Path>) -> Result<RepoPath> {
        if let Some(record) = self.here.as_ref().filter(|_| named.is_none()) {
            return Ok(record.envelope.clone());
        }
        let root = self.here.as_ref().map_or(&self.repo.root, |record| &record.workspace);
        let name = named.unwrap_or(Path::new(DEFAULT_FOLDER));
        let nearest = self
            .dir
            .ancestors()
            .take_while(|folder| folder.starts_with(root))
            .map(|folder| folder.join(name))
            .find(|folder| folder.is_dir());
        let explicit = name.starts_with(".") || name.starts_with("..");
        let folder = files::resolve(
            &nearest.unwrap_or_else(|| if explicit { &self.dir } else { root }.join(name)),
        );
        RepoPath::below(root, &folder)
            .filter(|path| !path.is_root() && !path.is_git_internal())
            .ok_or_else(|| {
                Error::new(format!(
                    "the envelope {} is not a folder inside the repository",
                    name.display()
                ))
                .hint("give --envelope a folder of its own, such as spike_seal")
            })
    }

    /// The spikes that are open or being closed, oldest first, and an error for each damaged record.
    pub fn spikes(&self, selector: &Selector) -> Result<(Vec<Record>, Vec<Error>)> {
        let envelope =
            selector.envelope.as_deref().map(|named| self.envelope(Some(named))).transpose()?;
        let prefix = selector.id.as_deref().and_then(|id| id.split('-').next()).unwrap_or_default();
        let (mut records, mut damaged) = (Vec::new(), Vec::new());
        for id in self.store.spike_ids()?.iter().filter(|id| id.starts_with(prefix)) {
            match self.store.record(id) {
                Ok(record) => records.push(record),
                Err(error) if self.store.spike_dir(id).exists() => damaged.push(error),
                Err(_) => {} // Closed by another command since it was listed.
            }
        }
        records.retain(|record| {
            record.state != State::Opening
                && envelope.as_ref().is_none_or(|folder| record.envelope == *folder)
        });
        records.sort_by_key(|record| record.opened_at);
        Ok((records, damaged))
    }

    /// The one spike that is meant, if any is open.
    pub fn choose(&self, selector: &Selector) -> Result<Option<Record>> {
        if selector.id.is_none() && self.here.is_some() {
            return Ok(self.here.clone());
        }
        let (mut records, mut damaged) = self.spikes(selector)?;
        if let Some(error) = damaged.pop() {
            let others = text::some_of(records.iter().map(|record| &record.id), 20);
            let hint = error.hint.clone().unwrap_or_default();
            return Err(match records.is_empty() {
                true => error,
                false => error.hint(format!("pick another spike with --id ({others}); or {hint}")),
            });
        }
        if records.len() > 1 {
            let listed = records.iter().map(|record| {
                format!("{} ({}: {})", record.id, record.envelope, text::shorten(&record.claim, 40))
            });
            return Err(Error::new(format!(
                "{} spikes are open: {}",
                records.len(),
                text::some_of(listed, 20)
            ))
            .hint("pick one with --id, or run this in its workspace; `spike-seal status` compares them"));
        }
        Ok(records.pop())
    }

    /// The id of the one spike that can be meant, if its record is damaged.
    pub(crate) fn damaged_spike(&self, selector: &Selector) -> Result<Option<String>> {
        let here = self.here.as_ref().map(|record| record.id.as_str());
        let prefix = selector.id.as_deref().or(here).and_then(|id| id.split('-').next());
        let mut ids = self.store.spike_ids()?;
        ids.retain(|id| id.starts_with(prefix.unwrap_or_default()));
        Ok(ids.pop().filter(|id| ids.is_empty() && self.store.record(id).is_err()))
    }

    /// The project of the workspace that holds `dir`, and its spike's id, without the spike's record.
    pub(crate) fn of_damaged_workspace(dir: &Path) -> Option<(Self, String)> {
        let dir = files::resolve(dir);
        let (store, id) = Store::spike_around(&dir).ok()??;
        // A spike in the checkout itself has no place noted.
        let in_place = || Repo::discover(&dir).ok().filter(|repo| store.is_of(repo));
        let repo = store.place(&id).map(|place| place.repo).or_else(in_place)?;
        Some((Self { repo, store, here: None, dir }, id))
    }

    /// The verdict that is meant: by id, or else the latest of this workspace, envelope or repository.
    pub(crate) fn find_verdict(&self, selector: &Selector) -> Result<FullVerdict> {
        if let Some(id) = &selector.id {
            return self.store.find_verdict(id);
        }
        let envelope =
            selector.envelope.as_deref().map(|named| self.envelope(Some(named))).transpose()?;
        let verdicts =
            self.store.full_verdicts(self.here.as_ref().map_or("", |record| &record.id))?;
        let latest = verdicts
            .into_iter()
            .rfind(|verdict| envelope.as_ref().is_none_or(|folder| verdict.envelope == *folder));
        latest.ok_or_else(|| {
            Error::new("no verdict has been given here yet").hint("run `spike-seal verify` first")
        })
    }

    /// Waits briefly for others to finish with the spike, then reads its record afresh.
    pub fn hold(&self, id: &str, alone: bool) -> Result<Spike> {
        let (file, give_up) =
            (self.store.spike_dir(id).join("lock"), Instant::now() + Duration::from_secs(20));
        let closed = || {
            Error::new(format!("the spike {id} has been closed"))
                .hint("`spike-seal log` lists its verdicts")
        };
        let lock = loop {
            if !self.store.spike_dir(id).exists() {
                return Err(closed());
            }
            match if alone { Lock::if_free(&file)? } else { Some(Lock::shared(&file)?) } {
                Some(lock) => break lock,
                None if Instant::now() > give_up => {
                    return Err(Error::new(format!("the spike {id} is in use by another command"))
                        .hint("wait for it to end, or stop it"));
                }
                None => std::thread::sleep(Duration::from_millis(20)),
            }
            interrupt::check()?;
        };
        let record = self.store.record(id)?;
        if self.store.closed_dir(id).exists() { Err(closed()) } else { Ok(Spike { record, lock }) }
    }

    /// Finishes or undoes whatever killed commands left half done.
    pub fn recover(&self) -> Result<()> {
        self.recover_aloud(&Silent)
    }

    /// The same, and says where work was saved. A spike that cannot be wound up stops no other.
    pub(crate) fn recover_aloud(&self, progress: &dyn Progress) -> Result<()> {
        for id in self.store.spike_ids()? {
            let unfinished =
                || self.store.record(&id).ok().filter(|record| record.state != State::Open);
            if unfinished().is_some()
                && let Some(_lock) = Lock::if_free(&self.store.spike_dir(&id).join("lock"))?
                && let Some(record) = unfinished()
                && let Err(error) =
                    self.mending(progress, || self.store.wind_up(record.clone(), progress))
            {
                interrupt::check()?;
                progress.warn(&format!(
                    "the unfinished spike {id} stays at {}: {error}; `spike-seal kill --purge --id {id}` removes it",
                    record.workspace.display()
                ));
            }
        }
        Ok(())
    }

    /// Gives back the disk that old rooms and drafts take, for every repository.
    pub fn sweep(&self) -> Result<()> {
        self.store
            .neighbours()?
            .iter()
            .try_for_each(|store| Pool(store.rooms()).sweep().and_then(|()| store.sweep_drafts()))
    }

    /// Plans the sandbox for an agent, or for code that one wrote. `checkout` lends the borrowed paths.
    pub(crate) fn sandbox(
        &self,
        exam: &Exam,
        extra: &ExtraPaths,
        checkout: &Path,
    ) -> Result<Sandbox> {
        let (checkout, protected) = (Some(checkout), self.protected()?);
        Sandbox::plan(Some(exam), extra, SandboxSite { checkout, protected, after_agent: true })
    }

    /// What a confined process must never be given.
    pub fn protected(&self) -> Result<Vec<PathBuf>> {
        let others = self.repo.worktrees()?.into_iter().map(|root| files::resolve(&root));
        let mut paths = vec![
            self.repo.root.clone(),
            self.repo.common_dir.clone(),
            self.store.home().to_owned(),
        ];
        paths.extend(others.filter(|root| *root != self.repo.root));
        Ok(paths)
    }
}

impl Selector {
    pub(crate) fn none_open(&self) -> Error {
        match &self.id {
            Some(id) => Error::new(format!("no open spike has the id `{id}`"))
                .hint("`spike-seal status` lists them"),
            None => Error::new("no spike is open in this repository")
                .hint("start one with `spike-seal open`"),
        }
    }
}
