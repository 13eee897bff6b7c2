//! The note on disk that no wake is open, so that the stack would not be missed after a reboot.

use std::fs;
use std::path::PathBuf;

use crate::error::{Context, Result};
use crate::files;
use crate::home::Home;

pub struct NothingOpen {
    note: PathBuf,
    /// Left by one empty look, and made the note by the next.
    draft: PathBuf,
}

impl NothingOpen {
    pub fn of(home: &Home) -> Self {
        let note = home.stack_dir().join("nothing-open");
        Self { draft: note.with_extension("once"), note }
    }

    pub fn is_noted(&self) -> bool {
        self.note.exists()
    }

    /// One look is too few: it may fall between a caller's [`Self::withdraw`] and that caller's wake.
    pub fn after_an_empty_look(&self) -> Result<()> {
        let renamed = files::if_present(fs::rename(&self.draft, &self.note));
        if renamed.cannot("write", &self.note)?.is_none() && !self.is_noted() {
            files::open(&self.draft)?;
        }
        Ok(())
    }

    /// For whatever may open a wake. The draft goes first, or it could become the note meanwhile.
    pub fn withdraw(&self) -> Result<()> {
        files::remove(&self.draft).and(files::remove(&self.note))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_note_needs_two_empty_looks_with_no_caller_between_them() {
        for looks_before in 0..4 {
            let folder = tempfile::tempdir().unwrap();
            let home = Home::locate(Some(folder.path().into())).unwrap();
            files::create_dir(&home.stack_dir()).unwrap();
            let nothing_open = NothingOpen::of(&home);
            let is_noted_after_a_look = || {
                nothing_open.after_an_empty_look().unwrap();
                nothing_open.is_noted()
            };
            (0..looks_before).for_each(|look| assert_eq!(is_noted_after_a_look(), look > 0));

            nothing_open.withdraw().unwrap();

            assert!(!nothing_open.is_noted());
            assert_eq!([(); 3].map(|()| is_noted_after_a_look()), [false, true, true]);
        }
    }
}
