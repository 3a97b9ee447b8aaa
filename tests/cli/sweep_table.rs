//! A sweep as one table across its retries.

use crate::user::{User, end};
use serde_json::json;

const SOLVER: &str = r#"
test -e fixed-$case && exit 0
case $case in
    fine*) echo warming up >&2; echo "$case: diverged at step $RMPROXY_ARRAY_INDEX" >&2; exit 3 ;;
    lost) echo "no mesh for $case" >&2; exit 3 ;;
esac"#;

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[test]
fn each_row_shows_its_last_try_and_failures_are_grouped() {
    let user = User::new();
    user.write("solver", SOLVER);
    user.write("t.csv", "case,dt\ncoarse,0.1\nfine,0.01\nfiner,0.001\nlost,1\nfinest,2\n");
    user.ok("submit --key first --parameters t.csv -- sh solver");
    end(&user, "first");
    user.write("fixed-finest", "");
    user.ok("resubmit first --failed --key second");
    end(&user, "second");
    user.write("t.csv", "case,dt,mesh\ncoarse,0.1,a\nfine,0.01,b\nfiner,0.001,c\nlost,5,d\nfinest,2,e\n");
    user.ok("resubmit second[4] --parameters t.csv --key third");
    end(&user, "third");

    for job in ["first", "third"] {
        let shown = user.ok(&format!("status {job}"));
        let rows: Vec<_> = shown.lines().skip_while(|line| !line.starts_with("ELEMENT")).map(words).collect();
        assert_eq!(rows[0][..6], ["ELEMENT", "case", "dt", "mesh", "STATE", "TRIES"], "{shown}");
        assert_eq!(rows[1][..6], ["1[1]", "coarse", "0.1", "-", "completed", "1"], "{shown}");
        assert_eq!(rows[4][..6], ["3[4]", "lost", "5", "d", "failed", "3"], "{shown}");
        assert_eq!(rows[5][..6], ["2[5]", "finest", "2", "-", "completed", "2"], "{shown}");
        assert!(rows[3].ends_with(&words("finer: diverged at step 3")), "{shown}");
        assert!(shown.contains("(jobs 1, 2, 3): 2 completed, 3 failed"), "{shown}");
        let groups = ["2 exit code 3 2-3 2[2] fine: diverged at step 2", "1 exit code 3 4 3[4] no mesh for lost"];
        assert_eq!(rows[rows.len() - 2..], groups.map(words), "{shown}");
        // The retries are then found in the archive.
        user.ok("stop");
    }
    assert_eq!(user.ok("status first --state failed --csv").lines().count(), 4);

    let mut rpc = user.connect();
    let page = rpc.call("job.sweep", json!({"job": "second", "limit": 2}));
    assert_eq!((&page["next_cursor"], &page["failures"][1]["indices"]), (&json!(3), &json!("4")));
    let page = rpc.call("job.sweep", json!({"job": "second", "limit": 3, "cursor": 3}));
    assert_eq!((&page["next_cursor"], &page["rows"][0]["cells"]), (&json!(null), &json!(["finer", "0.001", ""])));
}

#[test]
fn csv_cells_stay_text() {
    let user = User::new();
    user.write("t.csv", "state,n\n=1+1,007\n\"a;\"\"b\"\"\",12345678901234567890\nKöln,-0.5\n");
    user.ok("submit --key k --hold --parameters t.csv -- true");
    let csv = user.ok("status k --csv");
    let lines: Vec<_> = csv.strip_prefix('\u{feff}').unwrap().lines().collect();
    let starts = [
        r#""index","state","n","state_","job","#,
        r#"1,"'=1+1","'007","held",1,1,"#,
        r#"2,"a;""b""","'12345678901234567890","#,
        r#"3,"Köln",-0.5,"#,
    ];
    assert!(lines.len() == 4 && lines.iter().zip(starts).all(|(line, start)| line.starts_with(start)), "{csv}");
    user.ok("submit --key plain --hold -- true");
    assert!(user.refused("status plain --csv").contains("not an array"));
}

#[test]
fn a_large_sweep_is_summarised_and_exported_whole() {
    let user = User::new();
    user.write("t.csv", (0..=10_050).map(|row| format!("v{row}\n")).collect::<String>());
    user.ok("submit --key k --hold --parameters t.csv -- true");
    user.ok("cancel k[7] k[9]");
    end(&user, "k[9]");
    let shown = user.ok("status k");
    assert!(shown.lines().count() < 30 && shown.lines().last().unwrap().contains("cancelled"), "{shown}");
    let csv = user.ok("status k --csv");
    assert_eq!(csv.lines().count(), 10_051);
    assert!(csv.lines().last().unwrap().starts_with(r#"10050,"v10050","held""#));
}
