/* Game time stands still while any thread works. Once all are waiting, it leaps to the first deadline.
 *
 * The last thread to begin a timed wait makes the leap itself. A thread can also block where this library
 * does not see it, as on a mutex or on a wait with no timeout, so a thread of our own looks now and then.
 * At the end of a slice, whichever of them holds the lock keeps it until Playloop grants the next.
 */
#include "clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/stat.h>

#define SHORTEST_LOOK (100 * MICROSECOND)
#define LONGEST_LOOK (10 * MILLISECOND)
#define MOST_OWED_WAKES 8
#define WORKING (-1)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Waiter *waiters;
static Time slice_end;
static pid_t main_thread, watcher_thread;
static _Atomic int arriving; /* Threads that are queuing for the lock. */
static _Atomic int condition_waiters;
_Atomic unsigned leaps;
/* Threads that have made a timed wait and are not in one now, and how many of them were last found asleep. */
static int away, away_asleep;
static bool must_look; /* Input or a timer may have woken a thread from a wait that is not seen here. */

static PER_THREAD pid_t own_thread;
PER_THREAD bool holds_lock;
/* Threads to wake once the lock is free. Woken sooner, they would only queue for it. */
static void *owed_wakes[MOST_OWED_WAKES];
static int owed_wake_count;

void lock_scheduler(sigset_t *usual_mask) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, usual_mask); /* A signal's handler might wait, or never return. */
    arriving++;
    pthread_mutex_lock(&lock);
    arriving--;
    holds_lock = true;
}

static void wake_thread(void *outcome) {
    syscall(SYS_futex, outcome, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void unlock_scheduler(const sigset_t *usual_mask) {
    void *wakes[MOST_OWED_WAKES];
    int count = owed_wake_count;
    memcpy(wakes, owed_wakes, sizeof wakes);
    owed_wake_count = 0;
    holds_lock = false;
    pthread_mutex_unlock(&lock);
    while (count) wake_thread(wakes[--count]);
    if (usual_mask) pthread_sigmask(SIG_SETMASK, usual_mask, NULL);
}

static bool is_working(int folder, pid_t thread) {
    char text[64];
    snprintf(text, sizeof text, "%d/stat", thread);
    int file = openat(folder, text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    ssize_t length = read(file, text, sizeof text);
    close(file);
    const char *name_end = length > 2 ? memrchr(text, ')', length - 2) : NULL;
    return name_end && (name_end[2] == 'R' || name_end[2] == 'D');
}

static clockid_t cpu_clock_of(pid_t thread) {
    return (clockid_t)(~(unsigned)thread << 3 | 6); /* The kernel's numbering. */
}

/* The CPU time of the game's threads that are not in a timed wait, or WORKING if any is awake. */
static Time work_done(void) {
    /* Not opendir, which allocates: a waiting thread may hold the allocator's lock. */
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[2048];
    Time total = 0;
    long length;
    while (total != WORKING && (length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        struct dirent64 *entry;
        for (long at = 0; at < length && total != WORKING; at += entry->d_reclen) {
            entry = (struct dirent64 *)(entries + at);
            pid_t thread = atoi(entry->d_name);
            bool is_known = !thread || thread == watcher_thread;
            for (Waiter *each = waiters; each; each = each->next) is_known |= each->thread == thread;
            if (!is_known) total = is_working(folder, thread) ? WORKING : total + real_time(cpu_clock_of(thread));
        }
    }
    close(folder);
    return total;
}

static bool all_are_waiting(void) {
    int count = 0;
    bool main_waits = false;
    for (Waiter *each = waiters; each; each = each->next) {
        count++;
        main_waits |= each->thread == main_thread;
    }
    if (main_waits && !must_look && away <= away_asleep) return true;
    struct stat threads; /* The folder has two links, and one more for each thread. */
    bool are_all_known = !stat("/proc/self/task", &threads) && (int)threads.st_nlink - 2 == count + 1;
    Time work = are_all_known ? 0 : work_done();
    if (work == WORKING) return false;
    if (!main_waits) {
        /* A thread that awaits the X server's answer is at work. Once the server has answered, it shows. */
        sync_display();
        if (work_done() != work) return false;
    }
    must_look = false;
    away_asleep = away;
    return true;
}

static void wake(Waiter *waiter, Outcome outcome) {
    waiter->outcome = outcome;
    if (waiter->thread == own_thread) return;
    if (owed_wake_count < MOST_OWED_WAKES) owed_wakes[owed_wake_count++] = &waiter->outcome;
    else wake_thread(&waiter->outcome);
}

static bool has_signal(const Waiter *waiter) {
    sigset_t pending;
    sigemptyset(&pending);
    sigpending(&pending);
    if (sigisemptyset(&pending)) return false;
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&pending, number) == 1 && !sigismember(waiter->mask, number)) return true;
    return false;
}

/* Returns whether any thread is on its way out of a wait. */
static bool wake_those_due(void) {
    bool any = false;
    for (Waiter *each = waiters; each; each = each->next) {
        /* The system gives a signal to the main thread where it can, or to one that waits for nothing else. */
        bool takes_signals = each->interruptible && (each->thread == main_thread || each->deadline == NEVER);
        if (each->outcome == WAITING) {
            if (each->is_ready && each->is_ready(each->awaited)) wake(each, READY);
            else if (takes_signals && has_signal(each)) wake(each, INTERRUPTED);
            else if (each->deadline <= now) wake(each, TIMED_OUT);
        }
        any |= each->outcome != WAITING;
    }
    return any;
}

static void leap_to(Time moment) {
    Time before = now;
    while (before < moment && !atomic_compare_exchange_weak(&now, &before, moment)) {}
    leaps++;
}

/* Move time on until some thread has work. */
static void schedule(void) {
    bool synced = false;
    while (!wake_those_due() && all_are_waiting() && !arriving) {
        Time next = next_timer();
        bool awaits_files = false;
        for (Waiter *each = waiters; each; each = each->next) {
            if (each->deadline < next) next = each->deadline;
            awaits_files |= each->awaits_files;
        }
        if (!synced && (next > slice_end || (awaits_files && display_is_behind()))) {
            must_look = next > slice_end; /* Some other thread may still be drawing. */
            if (must_look && !all_are_waiting()) return;
            sync_display(); /* That puts the frame on the screen, and may bring events for the game. */
            synced = true;
        } else if (next > slice_end) {
            leap_to(slice_end);
            slice_end += await_slice(&must_look);
            synced = false;
        } else {
            leap_to(next);
            must_look |= fire_timers();
        }
    }
}

Outcome wait_in_game_time(Waiter *waiter) {
    int saved_errno = errno, cancel_state;
    sigset_t usual_mask;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock_scheduler(&usual_mask);
    if (own_thread) away--;
    else own_thread = syscall(SYS_gettid);
    if (!waiter->mask) waiter->mask = &usual_mask;
    waiter->thread = own_thread;
    waiter->next = waiters;
    waiters = waiter;
    if (waiter->mutex) {
        condition_waiters++;
        pthread_mutex_unlock(waiter->mutex);
        must_look = true;
    }

    schedule();
    if (waiter->outcome == WAITING) {
        unlock_scheduler(NULL);
        while (waiter->outcome == WAITING)
            syscall(SYS_futex, &waiter->outcome, FUTEX_WAIT_PRIVATE, WAITING, NULL, NULL, 0);
        lock_scheduler(NULL);
    }

    Waiter **link = &waiters;
    while (*link != waiter) link = &(*link)->next;
    *link = waiter->next;
    if (waiter->mutex) condition_waiters--;
    away++;
    pthread_setcancelstate(cancel_state, NULL);
    unlock_scheduler(waiter->mask); /* The handlers of any signals run here. */
    if (waiter->mask != &usual_mask) pthread_sigmask(SIG_SETMASK, &usual_mask, NULL);
    errno = saved_errno;
    return waiter->outcome;
}

void wake_awaiting(const void *awaited) {
    if (!condition_waiters) return;
    sigset_t usual_mask;
    lock_scheduler(&usual_mask);
    for (Waiter *each = waiters; each; each = each->next)
        if (each->awaited == awaited && each->outcome == WAITING) wake(each, READY);
    unlock_scheduler(&usual_mask);
}

/* It looks often while the game depends on that, and seldom while the game's own threads move time on. */
static void *watch(void *unused) {
    watcher_thread = syscall(SYS_gettid);
    for (Time pause = SHORTEST_LOOK;;) {
        unsigned leaps_before = leaps;
        struct timespec length = to_timespec(pause);
        REAL(nanosleep)(&length, NULL);
        pthread_mutex_lock(&lock);
        bool is_needed = leaps == leaps_before;
        if (is_needed) schedule();
        pause = is_needed && leaps != leaps_before ? SHORTEST_LOOK : pause + pause / 4;
        if (pause > LONGEST_LOOK) pause = LONGEST_LOOK;
        unlock_scheduler(NULL);
    }
    return unused;
}

void start_scheduler(void) {
    sigset_t usual_mask;
    pthread_t watcher;
    lock_scheduler(&usual_mask);
    main_thread = getpid();
    waiters = NULL;
    take_over_time();
    slice_end = now;
    slice_end += await_slice(&must_look);
    pthread_create(&watcher, NULL, watch, NULL); /* It inherits the mask, and so takes no signals. */
    unlock_scheduler(&usual_mask);
    adopt_alarm();
}
