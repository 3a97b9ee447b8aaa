//! Transfers beside other transfers, and of files that are being written.

use crate::{copying::noise, laptop::Laptop};
use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::FileExt,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

const NO_PARTS: &str = "test -z \"$(find ~ -name '.rmproxy-part-*')\"";

fn at_once(laptop: &Laptop, lines: &[&str]) {
    std::thread::scope(|scope| {
        let commands: Vec<_> = lines.iter().map(|line| scope.spawn(|| laptop.attempt(line))).collect();
        commands.into_iter().for_each(|command| _ = command.join().unwrap().ok());
    });
}

/// Runs `command` while `change` is called over and over.
fn while_changing<T>(mut change: impl FnMut() + Send, command: impl FnOnce() -> T) -> T {
    let has_ended = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !has_ended.load(Ordering::Relaxed) {
                change();
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(command));
        has_ended.store(true, Ordering::Relaxed);
        outcome.unwrap()
    })
}

#[test]
fn fetches_at_once_all_bring_the_true_file() {
    let laptop = Laptop::new();
    laptop.0.write("heat/result", noise(12 << 20));
    laptop.write("job.yaml", "command: [touch, result]\noutputs: [result]\n");
    laptop.ok("run --no-fetch --key job job.yaml");
    at_once(&laptop, &["fetch job", "fetch --wait job", "get result", "fetch job"]);
    laptop.here(&format!("cmp result ~/heat/result; {NO_PARTS}"));
    assert_eq!(laptop.sync(), (0, 0));
}

#[test]
fn fetches_at_once_of_a_file_that_grows_all_bring_a_start_of_it() {
    let laptop = Laptop::new();
    let source = laptop.0.write("heat/log", noise(4 << 20));
    laptop.write("job.yaml", "command: [touch, log]\noutputs: [log]\n");
    laptop.ok("run --no-fetch --key job job.yaml");
    let mut file = File::options().append(true).open(&source).unwrap();
    while_changing(|| file.write_all(b"step\n").unwrap(), || at_once(&laptop, &["fetch --force job"; 3]));
    let copy = fs::read(laptop.0.path("laptop/heat/log")).unwrap();
    assert!(copy.len() >= 4 << 20 && fs::read(source).unwrap().starts_with(&copy));
}

#[test]
fn submits_at_once_all_send_the_changed_file() {
    let laptop = Laptop::new();
    for size in [5 << 20, 6 << 20] {
        laptop.write("mesh", noise(size));
        at_once(&laptop, &["submit -- true"; 4]);
        laptop.here(&format!("cmp mesh ~/heat/mesh; {NO_PARTS}"));
    }
    laptop.here("rm mesh");
    assert_eq!(laptop.sync(), (0, 1));
}

#[test]
fn a_file_that_grows_is_copied_as_far_as_it_was() {
    let laptop = Laptop::new();
    for (line, source, copy) in [
        ("get log", "heat/log", "laptop/heat/log"),
        ("put mine", "laptop/heat/mine", "heat/mine"),
        ("sync", "laptop/heat/own", "heat/own"),
    ] {
        let source = laptop.0.write(source, noise(4 << 20));
        let mut file = File::options().append(true).open(&source).unwrap();
        for _ in 0..2 {
            let before = source.metadata().unwrap().len();
            while_changing(|| file.write_all(b"step\n").unwrap(), || laptop.attempt(line)).ok();
            let copy = fs::read(laptop.0.path(copy)).unwrap();
            assert!(copy.len() as u64 >= before && fs::read(&source).unwrap().starts_with(&copy), "{line}");
        }
        fs::remove_file(laptop.0.path(copy)).and(fs::remove_file(source)).unwrap();
    }
}

#[test]
fn a_file_that_is_replaced_meanwhile_never_arrives_mixed() {
    let laptop = Laptop::new();
    let replace = |path: &Path, byte: u8| {
        fs::write(path.with_extension("new"), vec![byte; (1 << 20) + usize::from(byte)]).unwrap();
        fs::rename(path.with_extension("new"), path).unwrap();
    };
    for (line, source, copy) in [("get a", "heat/a", "laptop/heat/a"), ("put b", "laptop/heat/b", "heat/b")] {
        let (source, mut byte) = (laptop.0.write(source, ""), 0u8);
        laptop.0.write(copy, "old");
        replace(&source, byte);
        let change = || {
            byte = byte.wrapping_add(1);
            replace(&source, byte);
        };
        let (ran, copy) = (while_changing(change, || laptop.attempt(line)), fs::read(laptop.0.path(copy)).unwrap());
        let expected = if ran.code == 0 { vec![copy[0]; (1 << 20) + usize::from(copy[0])] } else { b"old".to_vec() };
        assert!(copy == expected, "{ran:#?}");
        laptop.here(NO_PARTS);
    }
}

#[test]
fn a_file_that_is_updated_in_place_never_arrives_with_an_old_start_and_a_new_end() {
    const SIZE: u64 = 16 << 20;
    let (laptop, mut step) = (Laptop::new(), 0u64);
    let file = File::options().write(true).open(laptop.0.write("heat/checkpoint", "")).unwrap();
    file.set_len(SIZE).unwrap();
    // It rests after a while, so that the first pass is torn and a later one is not.
    let update = || {
        step = (step + 1).min(300);
        [0, SIZE - 8].iter().filter(|_| step < 300).for_each(|at| file.write_all_at(&step.to_be_bytes(), *at).unwrap());
    };
    let ran = while_changing(update, || laptop.attempt("get checkpoint"));
    match fs::read(laptop.0.path("laptop/heat/checkpoint")) {
        Ok(copy) => assert!(ran.code == 0 && copy[..8] >= copy[copy.len() - 8..], "{ran:#?}"),
        Err(_) => assert!(ran.stderr.contains("is being rewritten"), "{ran:#?}"),
    }
}

#[test]
fn a_small_edit_of_a_large_file_moves_few_bytes() {
    let (laptop, mut bytes) = (Laptop::new(), noise(8 << 20));
    laptop.0.program("bin/ssh", "#!/bin/bash\ncd; tee -a ~/traffic | bash -c \"${*: -1}\" | tee -a ~/traffic\n");
    laptop.write("mesh", &bytes);
    laptop.sync();
    for (line, source) in [("sync", "laptop/heat/mesh"), ("put mesh", "laptop/heat/mesh"), ("get mesh", "heat/mesh")] {
        bytes.insert(3 << 20, 7);
        laptop.0.write(source, &bytes);
        laptop.0.write("traffic", "");
        laptop.ok(line);
        laptop.here("cmp mesh ~/heat/mesh");
        let traffic = laptop.0.path("traffic").metadata().unwrap().len();
        assert!((1_000..200_000).contains(&traffic), "{line}: {traffic}");
    }
}
