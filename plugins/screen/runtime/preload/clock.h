/* A library that Playloop preloads into a game, to be the game's clock. docs/clocks.md describes it.
 *
 * time.c       what the clocks read
 * waits.c      the C library's timed waits, counted in game time
 * timers.c     its timers, likewise
 * scheduler.c  moves game time on whenever every thread is waiting
 * unpaced.c    makes time pass for games that hardly wait
 * link.c       talks to Playloop and to the X server
 *
 * A process is "stepped" from when it connects to an X display. Before that, and in processes that never
 * do, such as a launcher script, every call is passed on to the C library.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE /* It would turn some of the functions that are replaced here into macros. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Marks a function that takes the place of the C library's. */
#define REPLACES __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
/* The C library's own function of this name. */
#define REAL(name) \
    ({ \
        static void *_Atomic found; \
        if (!found) found = find_real(#name); \
        (__typeof__(&name))found; \
    })

typedef int64_t Time; /* Nanoseconds. A moment is on the game's monotonic clock. */
#define MICROSECOND ((Time)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

typedef enum { WAITING, TIMED_OUT, READY, INTERRUPTED } Outcome;

/* One thread in one wait. Only `deadline` is needed. */
typedef struct Waiter {
    Time deadline;
    bool (*is_ready)(const void *awaited); /* Any thread may call it. */
    const void *awaited;
    bool awaits_files;
    bool interruptible;     /* A signal ends the wait. */
    const sigset_t *mask;   /* The signals to block meanwhile, if not the thread's usual ones. */
    pthread_mutex_t *mutex; /* Unlocked once `wake_awaiting` can find this waiter. */
    /* The scheduler's own. */
    _Atomic int outcome;
    pid_t thread;
    struct Waiter *next;
} Waiter;

/* time.c */
extern _Atomic bool stepped;
extern _Atomic Time now; /* Only while stepped. */
void *find_real(const char *name);
Time from_timespec(const struct timespec *value);
Time from_timeval(const struct timeval *value);
struct timespec to_timespec(Time value);
struct timeval to_timeval(Time value);
Time real_time(clockid_t clock);
bool is_game_clock(clockid_t clock);
clockid_t clock_of(const struct timespec *moment);
Time deadline_at(clockid_t clock, const struct timespec *moment);
struct timespec real_moment(clockid_t clock, const struct timespec *moment);
void take_over_time(void);
void give_back_time(void);

/* scheduler.c */
extern _Atomic unsigned leaps; /* How often time has moved on. */
extern PER_THREAD bool holds_lock;
void start_scheduler(void);
void lock_scheduler(sigset_t *usual_mask);
void unlock_scheduler(const sigset_t *usual_mask);
Outcome wait_in_game_time(Waiter *waiter);
void wake_awaiting(const void *awaited);

/* unpaced.c */
Time after(Time length);
void note_drawing(void);
void note_reading(void);
void note_poll(void);

/* timers.c. The last two need the scheduler's lock. */
void adopt_alarm(void);
Time next_timer(void);
bool fire_timers(void);

/* link.c. Its functions need the scheduler's lock. */
bool display_is_behind(void);
void sync_display(void);
Time await_slice(bool *had_input);
