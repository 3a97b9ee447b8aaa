use super::{Sandbox, eventually, until};
use pty_process::{Size, blocking};
use std::{
    io::{Read, Write},
    process::Child,
    sync::{Arc, Mutex},
};

const SIZE: (u16, u16) = (24, 100);
/// The prompt of the user's own shell, on the laptop.
pub(crate) const LAPTOP: &str = "laptop>";

/// A terminal emulator with the user's shell in it, in which `$P` is `proxyctl`.
pub(crate) struct Terminal {
    pty: Arc<blocking::Pty>,
    screen: Arc<Mutex<vt100::Parser>>,
    shell: Child,
}

impl Terminal {
    pub(crate) fn open(user: &Sandbox) -> Self {
        let (pty, device) = blocking::open().unwrap();
        let mut shell = blocking::Command::new("/bin/sh").arg("-i").env_clear().envs(&user.env).current_dir(&user.home);
        shell = shell.env("P", &user.binary).env("PS1", format!("{LAPTOP} ")).env("TERM", "xterm");
        if let Some((uid, gid)) = user.user {
            rustix::fs::fchown(&device, Some(rustix::fs::Uid::from_raw(uid)), None).unwrap();
            shell = shell.uid(uid).gid(gid);
        }
        let (pty, screen) = (Arc::new(pty), Arc::new(Mutex::new(vt100::Parser::new(SIZE.0, SIZE.1, 0))));
        let terminal = Self { pty: pty.clone(), screen: screen.clone(), shell: shell.spawn(device).unwrap() };
        terminal.resize(SIZE.0, SIZE.1);
        std::thread::spawn(move || {
            let mut buffer = [0; 4_096];
            while let Ok(length @ 1..) = (&*pty).read(&mut buffer) {
                screen.lock().unwrap().process(&buffer[..length]);
            }
        });
        terminal.shows(LAPTOP);
        terminal
    }

    pub(crate) fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn enter(&self, line: &str) {
        self.press(&format!("{line}\r"));
    }

    pub(crate) fn resize(&self, rows: u16, columns: u16) {
        self.screen.lock().unwrap().screen_mut().set_size(rows, columns);
        self.pty.resize(Size::new(rows, columns)).unwrap();
    }

    pub(crate) fn text(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    /// Waits until the screen has this text, and gives the screen.
    #[track_caller]
    pub(crate) fn shows(&self, text: &str) -> String {
        eventually(&format!("the terminal shows {text:?}"), || Some(self.text()).filter(|screen| screen.contains(text)))
    }

    /// Waits until the last line is this prompt.
    #[track_caller]
    pub(crate) fn prompts(&self, prompt: &str) {
        until(&format!("the prompt is {prompt:?}"), || {
            self.text().lines().last().is_some_and(|line| line.trim() == prompt)
        });
    }

    /// Waits until `proxyctl` has taken the terminal over, and gives the shell there a prompt.
    #[track_caller]
    pub(crate) fn name_prompt(&self, prompt: &str) {
        until("the terminal is raw", || !self.is_cooked());
        self.enter(&format!("PS1='{prompt} '"));
        self.prompts(prompt);
    }

    pub(crate) fn is_full_screen(&self) -> bool {
        self.screen.lock().unwrap().screen().alternate_screen()
    }

    /// Whether it echoes and edits lines by itself, as it does for the laptop's shell.
    pub(crate) fn is_cooked(&self) -> bool {
        use rustix::termios::{LocalModes, tcgetattr};
        tcgetattr(&*self.pty).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
    }

    /// The process that has the keyboard.
    pub(crate) fn foreground(&self) -> u32 {
        rustix::termios::tcgetpgrp(&*self.pty).unwrap().as_raw_pid() as u32
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the terminal:\n{}", self.text());
        }
        _ = self.shell.kill();
        _ = self.shell.wait();
    }
}
