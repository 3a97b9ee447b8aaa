/* A library to preload, which acts as NFS does over quota: a write seems to succeed, and close or fsync fails.
 * It applies to each file whose path holds the text of the file that OVER_QUOTA names, while that file exists. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DESCRIPTORS = 1024 };
static char lost_a_write[DESCRIPTORS];

static int is_over_quota(int fd) {
    char part[256] = "", link[64], path[PATH_MAX] = "";
    const char *name = getenv("OVER_QUOTA");
    int control = name ? open(name, O_RDONLY | O_CLOEXEC) : -1;
    if (control < 0)
        return 0;
    ssize_t length = read(control, part, sizeof part - 1);
    syscall(SYS_close, control);
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return length > 0 && readlink(link, path, sizeof path - 1) > 0 && strstr(path, part);
}

static int finish(long call, int fd) {
    int is_lost = fd >= 0 && fd < DESCRIPTORS && lost_a_write[fd];
    if (is_lost)
        lost_a_write[fd] = 0;
    int result = syscall(call, fd);
    if (is_lost)
        errno = EDQUOT;
    return is_lost ? -1 : result;
}

ssize_t write(int fd, const void *bytes, size_t count) {
    if (fd < 0 || fd >= DESCRIPTORS || !is_over_quota(fd))
        return syscall(SYS_write, fd, bytes, count);
    lost_a_write[fd] = 1;
    return count;
}

int close(int fd) { return finish(SYS_close, fd); }
int fsync(int fd) { return finish(SYS_fsync, fd); }
int fdatasync(int fd) { return finish(SYS_fdatasync, fd); }
