// A FUSE file system that covers a folder, passes each call on to it, and fails on demand as a cluster's NFS does.
//
//   faultfs FOLDER CONTROL
//
// It needs root and serves every user. It prints a line once it is mounted, and unmounts when its standard input ends,
// so that a test that dies leaves no mount behind. Its /proc/PID/cwd is the covered folder, free of faults. A file that
// is deleted or replaced while it is open goes stale, as on NFS when another node does that.
//
// A fault is on while CONTROL has a file of its name, which holds "NUMBER TEXT". The fault strikes the paths that
// contain TEXT, where "/a/b" stands for FOLDER/a/b, and each strike adds a byte to CONTROL/NAME.strikes.
//
//   hang        Calls block until the fault is off or their process is killed.
//   stale       Calls fail with ESTALE.
//   stale-once  One read or write does. The kernel would hide a single failure of a call by name, by trying again.
//   quota       Writes seem to succeed and are lost; fsync() and close() then fail with EDQUOT.
//   full        Writes past the first NUMBER bytes of a file fail with ENOSPC.
//   delay       Calls take NUMBER microseconds longer.
//   skew        The clock that stamps changed files is NUMBER seconds ahead.
//   no-links    link() fails with EPERM.
//   afs         link() into another folder fails with EXDEV, as does rename() of a file that has several links.
#define FUSE_USE_VERSION 312
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <grp.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <time.h>
#include <unistd.h>

static char folder[PATH_MAX];
static int control;

struct open_file {
    int fd;
    bool lost_writes;
};

// Switches

// Whether the fault is on for the path. FUSE passes NULL where it no longer knows an open file's path.
static bool is_on(const char *fault, const char *path, long *number) {
    char setting[PATH_MAX] = "", *text;
    int fd = openat(control, fault, O_RDONLY);
    if (fd < 0) return false;
    ssize_t length = read(fd, setting, sizeof setting - 1);
    close(fd);
    long parsed = strtol(setting, &text, 10);
    if (length <= 0 || *text != ' ') return false;
    if (number) *number = parsed;
    text[strcspn(text, "\n")] = '\0';
    return strstr(path ? path : "", text + 1) != NULL;
}

static void count_strike(const char *fault) {
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%s.strikes", fault);
    int caller = setfsuid(0), fd = openat(control, name, O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (fd < 0 || write(fd, ".", 1) != 1) perror(name);
    close(fd);
    setfsuid(caller);
}

static bool strikes(const char *fault, const char *path, long *number) {
    if (!is_on(fault, path, number)) return false;
    count_strike(fault);
    return true;
}

// Switches the fault off as it strikes. Of several calls at once, only one can remove the switch.
static bool strikes_once(const char *fault, const char *path) {
    if (!is_on(fault, path, NULL)) return false;
    int caller = setfsuid(0);
    bool first = unlinkat(control, fault, 0) == 0;
    setfsuid(caller);
    if (first) count_strike(fault);
    return first;
}

// Faults of every call

// NFS lets go of a killed process, whereas the kernel makes one wait for FUSE's answer.
static bool caller_is_killed(void) {
    char name[64], line[256];
    unsigned long long pending = 0;
    snprintf(name, sizeof name, "/proc/%d/status", fuse_get_context()->pid);
    FILE *status = fopen(name, "r");
    if (!status) return false;
    while (fgets(line, sizeof line, status) && sscanf(line, "SigPnd: %llx", &pending) != 1) continue;
    fclose(status);
    return pending & 1ULL << (SIGKILL - 1);
}

// Starts a call: takes on the caller's identity, and waits as the faults say. Gives 0, or the negated error.
static int enter(const char *path) {
    long microseconds;
    setfsgid(fuse_get_context()->gid);
    setfsuid(fuse_get_context()->uid);
    for (bool hung = strikes("hang", path, NULL); hung; hung = is_on("hang", path, NULL)) {
        if (caller_is_killed()) return -EINTR;
        usleep(20000);
    }
    if (strikes("delay", path, &microseconds)) usleep(microseconds);
    return strikes("stale", path, NULL) ? -ESTALE : 0;
}

// The path from the working directory, which is the covered folder.
static const char *covered(const char *path) { return !path ? "" : path[1] ? path + 1 : "."; }

static int outcome(ssize_t result) { return result < 0 ? -errno : (int)result; }

static struct open_file *opened(const struct fuse_file_info *info) { return (struct open_file *)info->fh; }

static struct timespec server_time(const char *path) {
    struct timespec now = {.tv_nsec = UTIME_NOW};
    long seconds;
    if (strikes("skew", path, &seconds)) {
        clock_gettime(CLOCK_REALTIME, &now);
        now.tv_sec += seconds;
    }
    return now;
}

// Passes on the outcome of a change to an open file, and gives that file the server's time.
static int stamped(int result, const char *path, int fd) {
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, server_time(path)};
    if (result >= 0 && times[1].tv_nsec != UTIME_NOW) futimens(fd, times);
    return result;
}

// Calls by name. `enter(path) ?: CALL` makes the call unless a fault forbids it.

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *info) {
    long seconds;
    int error = enter(path) ?: outcome(info ? fstat(opened(info)->fd, status) : lstat(covered(path), status));
    if (!error && is_on("skew", path, &seconds)) status->st_ctime += seconds; // No call can set this one.
    return error;
}

static int on_access(const char *path, int mode) {
    return enter(path) ?: outcome(faccessat(AT_FDCWD, covered(path), mode, AT_EACCESS));
}

static int on_readlink(const char *path, char *target, size_t room) {
    int length = enter(path) ?: outcome(readlink(covered(path), target, room - 1));
    if (length < 0) return length;
    target[length] = '\0';
    return 0;
}

static int on_readdir(const char *path, void *listing, fuse_fill_dir_t add, off_t offset, struct fuse_file_info *info,
                      enum fuse_readdir_flags flags) {
    (void)offset, (void)info, (void)flags;
    int error = enter(path);
    if (error) return error;
    DIR *entries = opendir(covered(path));
    if (!entries) return -errno;
    for (struct dirent *entry; (entry = readdir(entries));) {
        struct stat status = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
        add(listing, entry->d_name, &status, 0, 0);
    }
    return outcome(closedir(entries));
}

static int on_mknod(const char *path, mode_t mode, dev_t device) {
    return enter(path) ?: outcome(mknod(covered(path), mode, device));
}

static int on_mkdir(const char *path, mode_t mode) { return enter(path) ?: outcome(mkdir(covered(path), mode)); }

static int on_unlink(const char *path) { return enter(path) ?: outcome(unlink(covered(path))); }

static int on_rmdir(const char *path) { return enter(path) ?: outcome(rmdir(covered(path))); }

static int on_symlink(const char *target, const char *path) {
    return enter(path) ?: outcome(symlink(target, covered(path)));
}

static bool afs_refuses(const char *from, const char *to) {
    long length = strrchr(from, '/') - from;
    return (strrchr(to, '/') - to != length || strncmp(from, to, length)) && strikes("afs", to, NULL);
}

static int on_rename(const char *from, const char *to, unsigned flags) {
    if (flags) return -EINVAL; // NFS has neither RENAME_NOREPLACE nor RENAME_EXCHANGE.
    int error = enter(from) ?: enter(to);
    if (error) return error;
    struct stat found;
    bool is_linked = !lstat(covered(from), &found) && S_ISREG(found.st_mode) && found.st_nlink > 1;
    return is_linked && afs_refuses(from, to) ? -EXDEV : outcome(rename(covered(from), covered(to)));
}

static int on_link(const char *from, const char *to) {
    int error = enter(from) ?: enter(to);
    if (error) return error;
    if (afs_refuses(from, to)) return -EXDEV;
    return strikes("no-links", to, NULL) ? -EPERM : outcome(link(covered(from), covered(to)));
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *info) {
    return enter(path) ?: outcome(info ? fchmod(opened(info)->fd, mode) : chmod(covered(path), mode));
}

static int on_chown(const char *path, uid_t user, gid_t group, struct fuse_file_info *info) {
    return enter(path) ?: outcome(info ? fchown(opened(info)->fd, user, group) : lchown(covered(path), user, group));
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *info) {
    int error = enter(path);
    if (error) return error;
    if (!info) return outcome(truncate(covered(path), size));
    return stamped(outcome(ftruncate(opened(info)->fd, size)), path, opened(info)->fd);
}

static int on_utimens(const char *path, const struct timespec asked[2], struct fuse_file_info *info) {
    (void)info;
    int error = enter(path);
    if (error) return error;
    struct timespec times[2];
    for (int i = 0; i < 2; i++) times[i] = asked[i].tv_nsec == UTIME_NOW ? server_time(path) : asked[i];
    return outcome(utimensat(AT_FDCWD, covered(path), times, AT_SYMLINK_NOFOLLOW));
}

static int on_statfs(const char *path, struct statvfs *status) { return enter(path) ?: outcome(statvfs(".", status)); }

// Calls on open files

static int on_create(const char *path, mode_t mode, struct fuse_file_info *info) {
    int fd = enter(path) ?: outcome(open(covered(path), info->flags, mode));
    if (fd < 0) return fd;
    struct open_file *file = calloc(1, sizeof *file);
    if (!file) abort();
    file->fd = fd;
    info->fh = (uintptr_t)file;
    return info->flags & (O_CREAT | O_TRUNC) ? stamped(0, path, fd) : 0;
}

static int on_open(const char *path, struct fuse_file_info *info) { return on_create(path, 0, info); }

static int enter_transfer(const char *path) { return enter(path) ?: strikes_once("stale-once", path) ? -ESTALE : 0; }

static int on_read(const char *path, char *bytes, size_t size, off_t offset, struct fuse_file_info *info) {
    return enter_transfer(path) ?: outcome(pread(opened(info)->fd, bytes, size, offset));
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset, struct fuse_file_info *info) {
    struct open_file *file = opened(info);
    long room;
    int error = enter_transfer(path);
    if (error) return error;
    if (strikes("quota", path, NULL)) {
        file->lost_writes = true;
        return size;
    }
    if (is_on("full", path, &room) && offset + (off_t)size > room) {
        count_strike("full");
        if (offset >= room) return -ENOSPC;
        size = room - offset;
    }
    return stamped(outcome(pwrite(file->fd, bytes, size, offset)), path, file->fd);
}

// Comes with each close(). It never hangs, since a child that merely inherited the file would hang in exec().
static int on_flush(const char *path, struct fuse_file_info *info) {
    (void)path;
    return opened(info)->lost_writes ? -EDQUOT : 0;
}

static int on_fsync(const char *path, int only_data, struct fuse_file_info *info) {
    (void)only_data;
    return enter(path) ?: on_flush(path, info);
}

static int on_release(const char *path, struct fuse_file_info *info) {
    (void)path;
    close(opened(info)->fd);
    free(opened(info));
    return 0;
}

// Mounting

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config) {
    (void)connection;
    config->use_ino = config->hard_remove = true;
    // The kernel caches nothing, so that a fault strikes the very next call.
    config->direct_io = true;
    config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
    return NULL;
}

static const struct fuse_operations operations = {
    .init = on_init,       .getattr = on_getattr, .access = on_access, .readlink = on_readlink,
    .readdir = on_readdir, .mknod = on_mknod,     .mkdir = on_mkdir,   .unlink = on_unlink,
    .rmdir = on_rmdir,     .symlink = on_symlink, .rename = on_rename, .link = on_link,
    .chmod = on_chmod,     .chown = on_chown,     .statfs = on_statfs, .truncate = on_truncate,
    .utimens = on_utimens, .create = on_create,   .open = on_open,     .read = on_read,
    .write = on_write,     .flush = on_flush,     .fsync = on_fsync,   .release = on_release,
};

static int checked(int result, const char *what) {
    if (result >= 0) return result;
    perror(what);
    exit(1);
}

static void *serve(void *fuse) {
    struct fuse_loop_config *config = fuse_loop_cfg_create();
    fuse_loop_cfg_set_max_threads(config, 1000); // Each hung call occupies one.
    fuse_loop_mt(fuse, config);
    return NULL;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: faultfs FOLDER CONTROL\n", stderr);
        return 2;
    }
    checked(realpath(arguments[1], folder) ? 0 : -1, arguments[1]);
    control = checked(open(arguments[2], O_DIRECTORY), arguments[2]);
    checked(fchmod(control, 0755), arguments[2]); // The switches are read as the caller.
    checked(chdir(folder), folder);
    checked(setgroups(0, NULL), "setgroups");
    umask(0); // The kernel has applied the caller's.
    // A Ctrl-C is for the process that started this one, whose end closes the standard input.
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);

    struct fuse_args options = FUSE_ARGS_INIT(2, ((char *[]){"faultfs", "-oallow_other"}));
    struct fuse *fuse = fuse_new(&options, &operations, sizeof operations, NULL);
    if (!fuse || fuse_mount(fuse, folder) != 0) return 1;
    pthread_t server;
    if (pthread_create(&server, NULL, serve, fuse) == 0) {
        puts("mounted");
        fflush(stdout);
        while (getchar() != EOF) continue;
    }
    // The exit fails the calls of whoever still has a file open.
    _exit(checked(umount2(folder, MNT_DETACH), folder));
}
