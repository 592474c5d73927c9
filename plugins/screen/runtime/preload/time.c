/* What the game's clocks read. */
#include "clock.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>

/* Longer waits count as this long, so that sums cannot overflow. It is some 140 years. */
#define MOST_SECONDS (NEVER / SECOND / 2)

_Atomic bool stepped;
_Atomic Time now;

static Time seed;
static Time lead; /* How far game time is ahead of real time, while not stepped. */
static Time date_lead;
static Time stepped_epoch; /* The date at game time 0. */
static const Time no_time;
static const volatile Time *frozen = &no_time; /* How long Playloop has kept the game frozen in all. */

void *find_real(const char *name) {
    /* The condition functions also have an older version, with another layout. */
    void *found = strncmp(name, "pthread_cond_", 13) ? NULL : dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    return found ? found : dlsym(RTLD_NEXT, name);
}

__attribute__((constructor)) static void read_environment(void) {
    const char *number = getenv("PLAYLOOP_CLOCK_SEED"), *path = getenv("PLAYLOOP_CLOCK_FROZEN");
    seed = number ? atoll(number) : 0;
    /* Games that seed their random numbers from the date get one up to twelve days ago. A date in the future
     * would hang any wait for a moment that this library does not translate. */
    date_lead = -(seed % 1000003) * SECOND;
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        void *shared = mmap(NULL, sizeof(Time), PROT_READ, MAP_SHARED, file, 0);
        if (shared != MAP_FAILED) frozen = shared;
        close(file);
    }
    /* The loader preloads nothing into a set-group-id program. This has such programs run as plain ones. */
    if (getenv("PLAYLOOP_CLOCK_UNPRIVILEGED")) prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

Time from_timespec(const struct timespec *value) {
    return value->tv_sec > MOST_SECONDS ? MOST_SECONDS * SECOND : value->tv_sec * SECOND + value->tv_nsec;
}

Time from_timeval(const struct timeval *value) {
    return from_timespec(&(struct timespec){value->tv_sec, value->tv_usec * MICROSECOND});
}

struct timespec to_timespec(Time value) {
    return value > 0 ? (struct timespec){value / SECOND, value % SECOND} : (struct timespec){0, 0};
}

struct timeval to_timeval(Time value) {
    struct timespec exact = to_timespec(value);
    return (struct timeval){exact.tv_sec, exact.tv_nsec / MICROSECOND};
}

Time real_time(clockid_t clock) {
    struct timespec value = {0, 0};
    REAL(clock_gettime)(clock, &value);
    return from_timespec(&value);
}

static bool is_date(clockid_t clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
}

/* The others count CPU time, and are left alone. */
bool is_game_clock(clockid_t clock) {
    return is_date(clock) || clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ||
           clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME;
}

/* Conditions and timers do not tell which clock they were made with, but only a date is over thirty years. */
clockid_t clock_of(const struct timespec *moment) {
    return moment->tv_sec > 1000000000 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

static Time game_time(clockid_t clock) {
    if (stepped) return now + (is_date(clock) ? stepped_epoch : 0);
    return lead - *frozen + (is_date(clock) ? real_time(CLOCK_REALTIME) + date_lead : real_time(CLOCK_MONOTONIC));
}

Time deadline_at(clockid_t clock, const struct timespec *moment) {
    return from_timespec(moment) - (is_date(clock) ? stepped_epoch : 0);
}

/* When the system's clock will read what the game calls `moment`, in a process that is not stepped. */
struct timespec real_moment(clockid_t clock, const struct timespec *moment) {
    if (!is_game_clock(clock)) return *moment;
    return to_timespec(from_timespec(moment) - game_time(clock) + real_time(clock));
}

void take_over_time(void) {
    stepped_epoch = game_time(CLOCK_REALTIME) - game_time(CLOCK_MONOTONIC);
    /* Other games seed from the time since they began. To them, opening the display takes up to ten seconds. */
    now = game_time(CLOCK_MONOTONIC) + seed % 10000019 * MICROSECOND;
    stepped = true;
}

/* For the child of a fork, which goes on from the same time at the real rate. */
void give_back_time(void) {
    if (stepped) lead = now - real_time(CLOCK_MONOTONIC);
    stepped = false;
}

static Time read_clock(clockid_t clock) {
    if (stepped) {
        now += MICROSECOND; /* Two readings always differ, since games divide by the difference. */
        note_reading();
    }
    return game_time(clock);
}

REPLACES int clock_gettime(clockid_t clock, struct timespec *value) {
    if (!is_game_clock(clock)) return REAL(clock_gettime)(clock, value);
    *value = to_timespec(read_clock(clock));
    return 0;
}

REPLACES int gettimeofday(struct timeval *value, void *zone) {
    struct timeval *volatile wanted = value, unused; /* It may be null, though the header says otherwise. */
    if (zone) REAL(gettimeofday)(&unused, zone);
    if (wanted) *wanted = to_timeval(read_clock(CLOCK_REALTIME));
    return 0;
}

REPLACES time_t time(time_t *value) {
    time_t seconds = read_clock(CLOCK_REALTIME) / SECOND;
    if (value) *value = seconds;
    return seconds;
}

REPLACES int timespec_get(struct timespec *value, int base) {
    if (base != TIME_UTC) return REAL(timespec_get)(value, base);
    *value = to_timespec(read_clock(CLOCK_REALTIME));
    return base;
}
