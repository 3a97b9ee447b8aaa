//! The project file and `sync`.

use crate::{copying::noise, laptop::Laptop};

#[test]
fn only_what_changed_is_sent() {
    let laptop = Laptop::new();
    laptop.here("mkdir -p src/old; echo 1 | tee src/a.c src/b.c src/old/c.c go; ln -s src/a.c link");
    assert_eq!(laptop.sync(), (5, 0));
    laptop.there("echo built >src/a.o");
    laptop.here("touch src/b.c");
    assert_eq!(laptop.sync(), (0, 0));

    laptop.here("echo 2 >next; touch -r src/a.c next; mv next src/a.c; chmod +x go; rm -r src/old");
    assert_eq!(laptop.ok("sync --dry-run"), "send     go\nsend     src/a.c\ndelete   src/old/c.c\n");
    assert_eq!(laptop.sync(), (2, 1));
    assert_eq!(laptop.remote_files(), "go link src/a.c src/a.o src/b.c");
    assert_eq!(laptop.there("test -x go -a -L link -a ! -e src/old; cat link"), "2");
}

#[test]
fn ignored_files_stay_where_they_are() {
    let laptop = Laptop::new();
    laptop.write(".rmproxy.yaml", "\u{feff}host: login\r\n\r\nremote: ~/heat/\r\nexclude: [data/, '!mesh.dat']\r\n");
    laptop.write(".gitignore", b"\xef\xbb\xbf*.o\r\n# d\xe9j\xe0\r\n/top\r\n*.dat\r\n");
    laptop.write("sub/.gitignore", "!kept.o\n/secret\n");
    laptop.here("mkdir .git data; touch .git/HEAD data/x a.o a.dat mesh.dat top secret sub/top sub/kept.o sub/secret");
    laptop.sync();
    let sent = ".gitignore mesh.dat secret sub/.gitignore sub/kept.o sub/top";
    assert_eq!(laptop.remote_files(), sent);

    laptop.here("echo secret >>.gitignore");
    assert_eq!((laptop.sync(), laptop.remote_files().as_str()), ((1, 0), sent));
    laptop.write(".gitignore", b"\xff\xfe*\0\n\0");
    assert!(laptop.refused("sync").contains("not UTF-8"));
}

#[test]
fn what_changed_on_the_cluster_is_replaced_only_by_force() {
    let laptop = Laptop::new();
    laptop.here("echo 1 | tee both deleted theirs mine");
    laptop.sync();
    laptop.there("echo there | tee both deleted theirs new");
    laptop.here("echo here | tee both new mine; rm deleted");
    let message = laptop.refused("sync");
    for line in ["both: changed here and on", "deleted: deleted here, and changed", "new: the cluster has another"] {
        assert!(message.contains(line), "{message}");
    }
    assert!(laptop.refused("run -- true").contains("--force"));
    assert_eq!(laptop.there("cat both deleted new mine"), "there\nthere\nthere\n1");

    laptop.ok("get both");
    laptop.there("rm new deleted");
    let ran = laptop.attempt("sync");
    assert!(ran.code == 0 && ran.stderr.contains("theirs: changed only on the cluster"), "{ran:#?}");
    assert_eq!(laptop.there("cat both theirs new mine"), "there\nthere\nhere\nhere");
    laptop.ok("sync --force");
    assert_eq!(laptop.there("cat theirs"), "1");
}

#[test]
fn one_path_is_copied_to_its_own_place_in_the_project() {
    let laptop = Laptop::new();
    laptop.here("mkdir src cases; echo here >src/a.c; ln -s .. up");
    laptop.ok("put src/a.c");
    laptop.there("grep -q here src/a.c; mkdir up; echo there | tee src/a.c ../above up/b");
    laptop.attempt_in("cases", "get ../src/a.c").ok();
    laptop.ok("get ../above");
    laptop.ok("get up/b");
    assert_eq!(laptop.here("cat src/a.c above b; ls .."), "there\nthere\nthere\nheat");
}

#[test]
fn two_files_are_not_taken_for_a_source_and_a_target() {
    let laptop = Laptop::new();
    laptop.here("echo a >a; echo b >b");
    laptop.sync();
    for line in ["get a b", "put a b"] {
        assert!(laptop.refused(line).contains("would replace b with a"));
    }
    laptop.ok("get a c");
    assert_eq!((laptop.here("cat b c").as_str(), laptop.there("cat b").as_str()), ("b\na", "b"));
}

#[test]
fn a_sync_deletes_only_what_it_sent() {
    let laptop = Laptop::new();
    laptop.there("echo precious >result");
    laptop.ok("get result");
    assert_eq!(laptop.sync(), (0, 0));
    laptop.here("rm result");
    assert_eq!(laptop.sync(), (0, 0));
    laptop.here("echo other >result");
    assert!(laptop.refused("sync").contains("another file of this name"));
    assert_eq!(laptop.there("cat result"), "precious");
}

#[test]
fn a_folder_is_there_for_as_long_as_it_is_here() {
    let laptop = Laptop::new();
    laptop.here("mkdir -p results/deep case linked/below; touch case/in");
    laptop.there("mkdir ../scratch; ln -s ../scratch linked");
    laptop.sync();
    laptop.there("test -d results/deep -a -L linked -a ! -e linked/below; chmod 711 case");
    laptop.here("rm case/in");
    assert_eq!((laptop.sync(), laptop.there("stat -c %a case").as_str()), ((0, 1), "711"));
}

#[test]
fn the_repository_around_a_project_has_a_say() {
    let laptop = Laptop::new();
    laptop.write(".gitignore", "!mesh.h5\r*.o\r");
    laptop.here("mkdir ../.git; printf '.env\n*.h5\n/heat/top\n/a.c\n' >../.gitignore");
    laptop.here("touch .env big.h5 mesh.h5 top a.c a.o");
    laptop.sync();
    assert_eq!(laptop.remote_files(), ".gitignore a.c mesh.h5");
    laptop.here("echo '*' >../.gitignore");
    assert_eq!(laptop.sync(), (3, 0));
}

#[test]
fn files_and_folders_change_places() {
    let laptop = Laptop::new();
    laptop.here("mkdir a c; touch a/x b c/x");
    laptop.sync();
    laptop.here("rm -r a b; mkdir b; touch a b/y");
    laptop.sync();
    assert_eq!(laptop.remote_files(), "a b/y c/x");

    laptop.there("echo precious >c/result");
    laptop.here("rm -r c; touch c");
    assert!(laptop.refused("sync").contains("a folder on the cluster"));
    assert_eq!(laptop.remote_files(), "a b/y c/result c/x");
}

#[test]
fn a_sync_goes_on_after_its_link_broke() {
    let laptop = Laptop::new();
    laptop.write("large", noise(5 << 20));
    (0..300).for_each(|number| laptop.write(&format!("few/{number}"), number.to_string()));
    laptop.0.write("cut-up", "");
    let ran = laptop.attempt("sync");
    assert!(ran.code == 0 && ran.stderr.contains("resuming large"), "{ran:#?}");
    laptop.here("diff -r -x .rmproxy -x .rmproxy.yaml . ~/heat");
    assert_eq!(laptop.sync(), (0, 0));
}

#[test]
fn a_project_file_that_is_wrong_or_harmful_is_refused() {
    let laptop = Laptop::new();
    laptop.here("touch config");
    for (yaml, words) in [
        ("{host: login, remote: a, ssh: ./mine}", "unknown key \"ssh\""),
        ("{host: '-oProxyCommand=true', remote: a}", "`host` cannot be"),
        ("{host: 'a$(true)', remote: a}", "`host` cannot be"),
        ("{host: 'me@-a', remote: a}", "`host` cannot be"),
        ("{remote: ~/.ssh}", "hidden folder"),
        ("{remote: a/..}", "all else in your home"),
        ("{remote: $SCRATCH/a}", "not expanded"),
        ("{remote: ~/laptop/heat/copy}", "overlaps"),
        ("{host: login}", "`remote`"),
        ("{remote: a, exclude: [*.o]}", "in quotes"),
        ("{version: 2, target: a}", "upgrade"),
        ("{remote: a, exclude: ['[z-a]']}", "`exclude`"),
    ] {
        laptop.write(".rmproxy.yaml", yaml);
        let message = laptop.refused("sync");
        assert!(message.contains(words), "{yaml}: {message}");
    }
    assert_eq!(laptop.0.sh("find . -name config"), "./laptop/heat/config");
    assert!(laptop.0.refused("sync").contains(".rmproxy.yaml"));
}

#[test]
fn flags_overrule_the_project() {
    let laptop = Laptop::new();
    laptop.write(".rmproxy.yaml", "{host: login, cluster: absent, remote: heat}");
    assert!(laptop.refused("nodes").contains("absent"));
    assert!(laptop.ok("--host '' run -- pwd").ends_with("/laptop/heat\n"));
    assert_eq!(laptop.ok("--cluster local run -- pwd").trim(), laptop.there("pwd"));
}
