//! Values of C++ and Fortran programs, as a real gdb gives them.

use expect_test::expect;
use rmproxy_debugger::{
    gdb::{Event, Gdb},
    values::{self, Scope},
};
use rmproxy_protocol::debug::{ValueReference, Variable};
use std::process::Stdio;
use tokio::process::{Child, Command};

const CALLER: Scope = Scope { thread: 1, frame: 1 };

/// A program that stands in its function `stop`.
struct Stopped {
    gdb: Gdb,
    _process: Child,
}

impl Stopped {
    async fn new(compiler: &str, source: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("values");
        let source = format!("{}/tests/programs/{source}", env!("CARGO_MANIFEST_DIR"));
        assert!(Command::new(compiler).args(["-g", &source, "-o"]).arg(&program).status().await.unwrap().success());
        let mut command = Command::new("gdb");
        command.args(["-nx", "-q", "-i=mi"]).arg(program).env("LC_ALL", "C.UTF-8").kill_on_drop(true);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (gdb, mut events) = Gdb::new(process.stdout.take().unwrap(), process.stdin.take().unwrap());
        for command in values::SETTINGS.iter().chain(&["-break-insert --qualified stop", "-exec-run"]) {
            gdb.run(command).await.unwrap();
        }
        while !matches!(events.recv().await.unwrap(), Event::Async { class, .. } if class == "stopped") {}
        tokio::spawn(async move { while events.recv().await.is_some() {} });
        Self { gdb, _process: process }
    }

    async fn variables(&self) -> String {
        values::variables(&self.gdb, CALLER).await.unwrap().variables.iter().map(line).collect()
    }

    /// Each value, with three of its children from the one given.
    async fn unfolded(&self, cases: &[(&str, &[u64], u64)]) -> String {
        let mut text = String::new();
        for &(expression, path, start) in cases {
            let reference = ValueReference { expression: expression.into(), path: path.into() };
            text += &match values::evaluate(&self.gdb, CALLER, &reference).await {
                Ok(variable) => line(&variable),
                Err(failure) => format!("{expression}: {failure}\n"),
            };
            if let Ok(listed) = values::children(&self.gdb, CALLER, &reference, start, 3).await {
                text.extend(listed.variables.iter().map(|child| format!("  {}", line(child))));
                text.extend(listed.more.then_some("  ...\n"));
            }
        }
        text
    }
}

/// Without addresses, and cut short.
fn line(variable: &Variable) -> String {
    let words =
        variable.value.split(' ').map(|word| if word.starts_with("0x") && word.len() > 5 { "ADDRESS" } else { word });
    let value = String::from_iter(Vec::from_iter(words).join(" ").chars().take(90));
    let children = match variable.children {
        Some(0) => String::new(),
        Some(count) => format!(" +{count}"),
        None => " +".into(),
    };
    format!(
        "{}{} = {}{children}\n",
        if variable.is_argument { "argument " } else { "" },
        variable.name,
        value.trim_end()
    )
}

#[tokio::test]
async fn structs_arrays_and_containers_unfold() {
    let program = Stopped::new("g++", "values.cpp").await;
    expect![[r#"
        argument given = std::vector of length 2, capacity 2 = {1, 2} +
        argument count = 7
        n = 5
        many = std::vector of length 1000000, capacity 1000000 = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 1 +
        none = std::vector of length 0, capacity 0
        ages = std::map with 2 elements = {["a"] = 1, ["b"] = 2} +
        text = "hé \"x\"\n\033"
        cell = {<Base> = {id = 1}, heat = 1.5, sides = {4, 5}, {raw = 3, bits = 3}} +
        pointer = ADDRESS +
        null = 0x0
        cells = std::vector of length 2, capacity 2 = {{<Base> = {id = 1}, heat = 1.5, sides = {4, 5}, {ra +
        owned = std::unique_ptr<Cell> = {get() = ADDRESS +
        plain = ADDRESS "plain"
        grid = {{1, 2, 3}, {4, 5, 6}} +2
    "#]]
    .assert_eq(&program.variables().await);
    let cases: &[(&str, &[u64], u64)] = &[
        ("cell", &[], 0),
        ("cell", &[3], 0),
        ("pointer", &[2], 1),
        ("ages", &[], 1),
        ("many", &[], 5),
        ("many", &[999_999], 0),
        ("cells", &[1, 2], 0),
        ("owned", &[0], 0),
        ("grid", &[], 0),
        ("field", &[], 1_999_998),
        ("grid", &[2], 0),
        ("*null", &[], 9),
        ("*(int *) 8", &[], 0),
        ("missing", &[], 0),
        ("n\n-gdb-exit", &[], 0),
    ];
    expect![[r#"
        cell = {<Base> = {id = 1}, heat = 1.5, sides = {4, 5}, {raw = 3, bits = 3}} +
          Base = {id = 1} +
          heat = 1.5
          sides = {4, 5} +2
          ...
        <anonymous union> = {...} +
          raw = 3
          bits = 3
        sides = {4, 5} +2
          [1] = 5
        ages = std::map with 2 elements = {["a"] = 1, ["b"] = 2} +
          ["b"] = 2
        many = [1000000 numbers, min 0.0, max 999.0, checksum 469de185] std::vector of length 1000000, ca +
          [5] = 5
          [6] = 6
          [7] = 7
          ...
        many: many unfolds up to 100000 elements: print one by its index
        sides = [2] +2
          [0] = 4
          [1] = 5
        get() = ADDRESS +
          Base = {...} +
          heat = 1.5
          sides = [2] +2
          ...
        grid = {{1, 2, 3}, {4, 5, 6}} +2
          [0] = {1, 2, 3} +3
          [1] = {4, 5, 6} +3
        field = [2000000 numbers, min 0.0, max 0.0, first NaN at element 1999999, checksum b53ef11a] {0, 0 +2000000
          [1999998] = 0
          [1999999] = nan(0x8000000000000)
        grid: grid has no part number 2
        *null = <Cannot access memory at address 0x0> +
        *(int *) 8: Cannot access memory at address 0x8
        missing: No symbol "missing" in current context.
        n
        -gdb-exit: No symbol "gdb" in current context.
    "#]]
    .assert_eq(&program.unfolded(cases).await);

    let counting = ValueReference { expression: "n += 1".into(), path: Vec::new() };
    for expected in ["6", "7"] {
        assert_eq!(values::evaluate(&program.gdb, CALLER, &counting).await.unwrap().value, expected);
    }
}

#[tokio::test]
async fn fortran_arrays_unfold_by_their_subscripts() {
    let program = Stopped::new("gfortran", "values.f90").await;
    expect![[r#"
        big = (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ...) +2000000
        later = <not allocated>
        long = ((0.100000001, 0.200000003, 0.300000012, 0.400000006, 0.5, 0.600000024, 0.699999988, 0.800 +90000
        p = ADDRESS <points+72> +
        points = (( x = 1, k = <not allocated> ), ( x = 1, k = (7, 8) )) +2
        size = 4
        u = ((1, 2, 3) (4, 5, 6)) +6
        word = 'hi  '
        z = (1,2)
        zero = 0
    "#]]
    .assert_eq(&program.variables().await);
    let cases: &[(&str, &[u64], u64)] = &[
        ("u", &[], 2),
        ("u(:,2)", &[], 0),
        ("big", &[], 1_999_998),
        ("points", &[1], 0),
        ("points", &[1, 1], 0),
        ("p", &[], 0),
        ("p", &[1], 0),
        ("U(1,2)", &[], 0),
        ("long", &[], 9_000),
        ("long(:,2)", &[], 9_000),
        ("long(2,:)", &[], 9_000),
    ];
    expect![[r#"
        u = ((1, 2, 3) (4, 5, 6)) +6
          (2,1) = 3
          (0,2) = 4
          (1,2) = 5
          ...
        u(:,2) = (4, 5, 6) +3
          (1) = 4
          (2) = 5
          (3) = 6
        big = [2000000 numbers, min 0.0, max 9.0, checksum 788ff1b2] (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ... +2000000
          (199,200,50) = 0
          (200,200,50) = 9
        (2) = ( x = 1, k = (7, 8) ) +
          x = 1
          k = (7, 8) +2
        k = (7, 8) +2
          (1) = 7
          (2) = 8
        p = ADDRESS <points+72> +
          x = 1
          k = (7, 8) +2
        k = (7, 8) +2
          (1) = 7
          (2) = 8
        U(1,2) = 5
        long = [90000 numbers, min 0.1, max 9000, first NaN at (7,250), checksum f0f90b49] ((0.100000001, +90000
          (1,30) = 900.099976
          (2,30) = 900.200012
          (3,30) = 900.299988
          ...
        long(:,2) = [300 numbers, min 60.1, max 90, checksum 115648f5] (60.0999985, 60.2000008, 60.2999992, 60 +300
        long(2,:) = (0.200000003, 30.2000008, 60.2000008, 90.1999969, 120.199997, 150.199997, 180.199997, 210. +300
    "#]]
    .assert_eq(&program.unfolded(cases).await);
}
