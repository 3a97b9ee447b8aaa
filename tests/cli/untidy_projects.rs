//! Projects as people have them: with environments, generated files and ignored folders of results.

use crate::laptop::Laptop;

#[test]
fn folders_that_work_only_here_stay_here() {
    let laptop = Laptop::new();
    laptop.here("mkdir -p .venv env/conda-meta web/node_modules .snakemake build lib");
    laptop.here("touch .venv/pyvenv.cfg env/conda-meta/history web/node_modules/a .snakemake/log build/CMakeCache.txt");
    laptop.here("touch lib/CMakeCache.txt lib/CMakeLists.txt");
    let ran = laptop.attempt("sync");
    for folder in [".venv", "env", "web/node_modules", ".snakemake", "build"] {
        assert!(ran.stderr.contains(&format!("  {folder}\n")), "{ran:#?}");
    }
    laptop.ok("put .");
    assert_eq!(laptop.remote_files(), "lib/CMakeCache.txt lib/CMakeLists.txt");
    laptop.there("mkdir .venv; echo cluster >.venv/pyvenv.cfg");
    laptop.ok("get .");
    laptop.here("test ! -s .venv/pyvenv.cfg");

    laptop.write(
        ".rmproxy.yaml",
        "{host: login, remote: heat, exclude: ['!node_modules', .venv, env, .snakemake, build]}",
    );
    assert_eq!((laptop.attempt("sync").stderr.as_str(), laptop.there("ls web/*").as_str()), ("", "a"));
}

#[test]
fn the_ignored_folder_of_an_output_is_made() {
    let laptop = Laptop::new();
    laptop.write(".gitignore", "results/\nplots\n");
    laptop.here("mkdir -p results case; touch results/old case/in");
    let command = "mkdir own && touch own/a plots/deep/b ../results/c.csv";
    laptop.write(
        "job.yaml",
        format!("cwd: case\ncommand: [sh, -c, '{command}']\noutputs: [own/a, plots/deep/*, ../results/*.csv]\n"),
    );
    laptop.ok("run job.yaml");
    assert_eq!(
        laptop.here("ls case/own case/plots/deep results | xargs"),
        "case/own: a case/plots/deep: b results: c.csv old"
    );
}

/// Holds if `configure` is the newest, `configure.ac` as old as `aclocal.m4`, and `zz` the oldest.
const IN_ORDER: &str = "test configure -nt configure.ac -a ! configure.ac -nt aclocal.m4 -a ! aclocal.m4 -nt configure.ac -a aclocal.m4 -nt zz";

#[test]
fn files_keep_the_order_of_their_times_and_are_never_older_than_their_arrival() {
    let dated = "echo 1 | tee configure configure.ac aclocal.m4 zz; touch -d 2001-01-03 configure; \
                 touch -d 2001-01-02 configure.ac aclocal.m4; touch -d 2001-01-01 zz";
    let arrived = format!("{IN_ORDER}; test ! ~/built -nt zz");
    for line in ["sync", "put .", "get ."] {
        let laptop = Laptop::new();
        let sides: [fn(&Laptop, &str) -> String; 2] = [Laptop::here, Laptop::there];
        let [from, to] = if line == "get ." { [sides[1], sides[0]] } else { sides };
        from(&laptop, &format!("{dated}; touch ~/built"));
        laptop.ok(line);
        to(&laptop, &arrived);
    }
}

#[test]
fn a_file_that_was_generated_again_stays_newer_than_its_source() {
    let laptop = Laptop::new();
    laptop.here("echo 1 | tee configure configure.ac older; touch -d 2001-01-01 older");
    laptop.sync();
    let before = laptop.there("stat -c %y older");
    laptop.here("echo 2 >configure.ac; touch -d '-2 seconds' configure.ac; touch configure");
    assert_eq!(laptop.sync(), (1, 0));
    assert_eq!(laptop.there("test configure -nt configure.ac; stat -c %y older"), before);
}

#[test]
fn a_large_file_that_is_there_already_keeps_its_place_in_time_and_gets_its_mode() {
    let made =
        "mkdir src; echo 1 >src/configure.ac; touch -d 2001-01-01 src/configure.ac; truncate -s 2M src/configure";
    for line in ["put src", "get src"] {
        let laptop = Laptop::new();
        let sides: [fn(&Laptop, &str) -> String; 2] = [Laptop::here, Laptop::there];
        let [from, to] = if line == "get src" { [sides[1], sides[0]] } else { sides };
        from(&laptop, made);
        laptop.ok(line);
        assert!(laptop.ok(line).contains("1 there already"));
        to(&laptop, "test src/configure -nt src/configure.ac");
        from(&laptop, "chmod +x src/configure");
        laptop.ok(line);
        to(&laptop, "test -x src/configure");
    }
}
