//! Asks `nvidia-smi` about the job's GPUs.

use rmproxy_protocol::usage::GpuUsage;
use std::{process::Stdio, time::Duration};
use tokio::process::Command;

const QUERY: [&str; 2] =
    ["--query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,name", "--format=csv,noheader,nounits"];
/// It hangs when a GPU has fallen off its bus.
const PATIENCE: Duration = Duration::from_secs(3);

/// Empty where there is no such program. `search_path` is the job's.
pub(crate) async fn sample(search_path: Option<String>) -> Vec<GpuUsage> {
    let mut command = Command::new("nvidia-smi");
    command.args(QUERY).envs(search_path.map(|path| ("PATH", path))).stdin(Stdio::null()).kill_on_drop(true);
    let Ok(Ok(output)) = tokio::time::timeout(PATIENCE, command.output()).await else { return Vec::new() };
    read(&String::from_utf8_lossy(&output.stdout), std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref())
}

/// Where nothing hides other jobs' GPUs, `visible` names the job's, by index or UUID.
fn read(table: &str, visible: Option<&str>) -> Vec<GpuUsage> {
    let read_row = |row: &str| {
        let [index, uuid, busy, used, total, name] = row.splitn(6, ',').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_named = |named: &str| named == index || named == uuid || named.starts_with("MIG-");
        let bytes = |mebibytes: &str| mebibytes.parse::<u64>().ok()?.checked_mul(1 << 20);
        visible.is_none_or(|visible| visible.split(',').any(is_named)).then_some(GpuUsage {
            index: index.parse().ok()?,
            name: name.into(),
            busy_percent: busy.parse::<u32>().ok().map(f64::from),
            memory_used_bytes: bytes(used),
            memory_total_bytes: bytes(total),
        })
    };
    table.lines().filter_map(read_row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_jobs_gpus_count_and_a_missing_value_is_none() {
        let table = "0, GPU-a, 97, 1024, 40960, NVIDIA A100\n1, GPU-b, [N/A], 0, 40960, A, B\nNo devices were found\n";
        let names =
            |visible| read(table, visible).into_iter().map(|gpu| (gpu.name, gpu.busy_percent)).collect::<Vec<_>>();
        assert_eq!(names(None), [("NVIDIA A100".into(), Some(97.0)), ("A, B".into(), None)]);
        assert_eq!(names(Some("GPU-b")), names(Some("1,2")));
        assert_eq!((names(Some("1")).len(), names(Some("")).len()), (1, 0));
    }
}
