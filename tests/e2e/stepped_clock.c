// Preloaded, this moves one process's wall clock by the seconds that the symbolic link $CLOCK_OFFSET spells.
// libfaketime 0.9.10 cannot: it also shifts monotonic deadlines, so that Python's time.sleep fails with EINVAL.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    char offset[32] = "";
    int status = syscall(SYS_clock_gettime, clock, now);
    int is_wall_clock = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    if (!status && is_wall_clock && readlink(getenv("CLOCK_OFFSET"), offset, sizeof offset - 1) > 0)
        now->tv_sec += atol(offset);
    return status;
}

int gettimeofday(struct timeval *now, void *zone) {
    struct timespec exact;
    int status = clock_gettime(CLOCK_REALTIME, &exact);
    TIMESPEC_TO_TIMEVAL(now, &exact);
    return status;
}

time_t time(time_t *copy) {
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    return copy ? *copy = exact.tv_sec : exact.tv_sec;
}
