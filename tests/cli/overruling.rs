//! Nothing is replaced or deleted that the user has not given up, and what is overruled leaves a copy.

use crate::laptop::Laptop;

/// The contents of the files that were kept, each after its path.
const COPIES: &str = "cd .rmproxy/replaced 2>/dev/null || exit 0; grep -r '' . | cut -d/ -f3- | sort";

#[test]
fn a_forced_sync_keeps_what_existed_only_on_the_cluster() {
    let laptop = Laptop::new();
    laptop.here("mkdir swapped; echo 1 | tee both deleted theirs mine gone swapped/sent");
    laptop.sync();
    laptop.there("echo there | tee both deleted theirs new swapped/result obstacle");
    laptop.here("rm -r deleted gone swapped; mkdir obstacle; echo here | tee both new mine swapped obstacle/a");
    let ran = laptop.attempt("sync --force");
    let folder = laptop.there("cd .rmproxy/replaced/*; pwd");
    assert!(ran.code == 0 && ran.stderr.contains(&format!("6 files is kept in login:{folder}:")), "{ran:#?}");
    let copies = "both:there deleted:there new:there obstacle:there swapped/result:there swapped/sent:1 theirs:there";
    assert_eq!(laptop.there(COPIES).replace('\n', " "), copies);
    laptop.here("diff -r -x .rmproxy -x .rmproxy.yaml . ~/heat");
    assert_eq!(laptop.sync(), (0, 0));
}

#[test]
fn a_forced_fetch_keeps_the_local_file() {
    let laptop = Laptop::new();
    laptop.write("job.yaml", "command: [sh, -c, 'echo job | tee a.out b.out']\noutputs: ['*.out']\n");
    laptop.ok("run --key first job.yaml");
    laptop.here("echo mine >a.out");
    laptop.there("echo later | tee a.out b.out");
    let ran = laptop.attempt("fetch --force first");
    assert!(ran.code == 0 && ran.stderr.contains("/laptop/heat/.rmproxy/replaced/"), "{ran:#?}");
    assert_eq!((laptop.here(COPIES).as_str(), laptop.here("cat a.out b.out").as_str()), ("a.out:mine", "later\nlater"));
}

#[test]
fn a_result_whose_name_is_used_again_is_kept() {
    let laptop = Laptop::new();
    laptop.write("job.yaml", "command: [sh, -c, 'echo result >data']\noutputs: [data]\n");
    laptop.ok("run job.yaml");
    laptop.here("rm data");
    laptop.sync();
    laptop.here("echo input >data");
    laptop.sync();
    assert_eq!(laptop.there(COPIES), "data:result");
}

#[test]
fn put_and_get_keep_what_they_did_not_copy_themselves() {
    let laptop = Laptop::new();
    laptop.here("echo here | tee up down same");
    laptop.there("echo there | tee up down; echo here >same");
    for round in ["first", "second"] {
        ["put up", "get down", "put same", "get same"].iter().for_each(|line| _ = laptop.ok(line));
        assert_eq!((laptop.there(COPIES).as_str(), laptop.here(COPIES).as_str()), ("up:there", "down:here"));
        laptop.here(&format!("echo {round} >up"));
        laptop.there(&format!("echo {round} >down"));
    }
}

#[test]
fn a_folder_that_moves_behind_a_link_stays_on_the_cluster() {
    for (ignored, warning) in [("", "data: a link here, and a folder on the cluster"), ("data", "")] {
        let laptop = Laptop::new();
        laptop.here("mkdir -p data/deep; echo 1 | tee data/a data/deep/b; touch .gitignore");
        laptop.sync();
        laptop.here(&format!("mv data ../disk; ln -s ../disk data; echo '{ignored}' >.gitignore"));
        let ran = laptop.attempt("sync");
        assert!(ran.code == 0 && ran.stderr.contains(warning), "{ran:#?}");
        laptop.here("rm data");
        laptop.sync();
        assert_eq!(laptop.remote_files(), ".gitignore data/a data/deep/b");
    }
}

#[test]
fn the_project_is_never_copied_into_itself() {
    let laptop = Laptop::new();
    laptop.here("mkdir .git src; touch .git/HEAD a src/b; ln -s a link");
    for (folder, line) in [
        (".", "put ."),
        ("src", "put .."),
        ("src", "put ."),
        (".", "put . ."),
        (".", "put ../heat"),
        (".", "put ../heat ."),
        ("src", "put ../../heat/src"),
    ] {
        laptop.attempt_in(folder, line).ok();
        assert_eq!(laptop.remote_files(), "a link src/b", "{line}");
    }
    laptop.there("mkdir .git; echo other >.git/HEAD; touch src/c");
    for (folder, line) in [
        ("src", "get ."),
        (".", "get ."),
        ("src", "get ../"),
        ("src", "get '~/heat'"),
        (".", "get '~/heat' ."),
        ("src", &format!("get {}", laptop.there("cd src; pwd"))),
    ] {
        laptop.attempt_in(folder, line).ok();
        let files = laptop.here("test ! -s .git/HEAD; find * ! -type d | sort");
        assert_eq!(files, "a\nlink\nsrc/b\nsrc/c", "{line}");
    }
}

#[test]
fn a_file_that_no_sync_brought_is_kept_when_one_first_replaces_it() {
    let laptop = Laptop::new();
    laptop.there("echo result | tee got found");
    laptop.here("echo result >found");
    laptop.ok("get got");
    laptop.sync();
    for text in ["one", "two"] {
        laptop.here(&format!("echo {text} | tee got found"));
        assert_eq!((laptop.sync(), laptop.there(COPIES).as_str()), ((2, 0), "found:result\ngot:result"));
    }
}

#[test]
fn a_sync_knows_what_put_and_get_have_copied() {
    let laptop = Laptop::new();
    laptop.here("echo 1 | tee edited reverted deleted settled");
    laptop.sync();
    laptop.here("echo 2 | tee edited reverted deleted settled moved");
    laptop.there("echo there | tee settled log");
    ["put edited reverted deleted moved .", "get settled", "get log"].iter().for_each(|line| _ = laptop.ok(line));
    laptop.here("echo 3 | tee edited settled; echo 1 >reverted; rm deleted moved");
    laptop.there("echo more >>log");
    assert_eq!(laptop.sync(), (3, 1));
    assert_eq!(laptop.there("test ! -e deleted; cat edited reverted settled moved log | xargs"), "3 1 3 2 there more");
}

#[test]
fn what_a_forced_sync_sent_is_deleted_like_any_file_that_it_sent() {
    let laptop = Laptop::new();
    laptop.there("echo 1 >data");
    laptop.ok("get data");
    laptop.there("echo 2 >data");
    laptop.ok("sync --force");
    laptop.here("rm data");
    assert_eq!((laptop.sync(), laptop.there(COPIES).as_str()), ((0, 1), "data:2"));
}

#[test]
fn a_file_that_moves_behind_a_link_stays_on_the_cluster() {
    let laptop = Laptop::new();
    laptop.here("echo 1 >mesh");
    laptop.sync();
    laptop.here("mv mesh ..; ln -s ../mesh mesh");
    assert!(laptop.attempt("sync").stderr.contains("mesh: a link out of the project here"));
    laptop.here("rm mesh");
    assert_eq!((laptop.sync(), laptop.there("cat mesh").as_str()), ((0, 0), "1"));
}

#[test]
fn what_stands_in_a_folders_way_is_named_and_can_be_overruled() {
    let laptop = Laptop::new();
    laptop.here("mkdir empty");
    laptop.there("echo there >empty; ln -s circle circle");
    assert!(laptop.attempt("sync").stderr.contains("empty: a folder here, and a file or link"));
    laptop.here("mkdir circle; touch circle/a");
    laptop.ok("sync --force");
    laptop.there("test -d empty -a -f circle/a; grep -q there .rmproxy/replaced/*/empty");
}
