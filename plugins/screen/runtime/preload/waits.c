/* The C library's timed waits. Those with no timeout need no clock, and are passed on. */
#include "clock.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>

static int fail(int error) {
    errno = error;
    return -1;
}

/* For a call that does not wait. A loop of nothing but those must still see time pass. */
static bool passes_on(Time timeout) {
    if (stepped && timeout == 0) note_poll();
    return !stepped || timeout <= 0;
}

/* Sleeping */

static int sleep_until(Time deadline, struct timespec *left) {
    Outcome outcome = wait_in_game_time(&(Waiter){.deadline = deadline, .interruptible = true});
    pthread_testcancel();
    if (outcome == TIMED_OUT) return 0;
    if (left) *left = to_timespec(deadline - now);
    return EINTR;
}

REPLACES int nanosleep(const struct timespec *length, struct timespec *left) {
    if (!stepped || !length || from_timespec(length) < 0) return REAL(nanosleep)(length, left);
    return sleep_until(after(from_timespec(length)), left) ? fail(EINTR) : 0;
}

REPLACES int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    bool is_moment = time && flags & TIMER_ABSTIME;
    if (stepped && time && is_game_clock(clock))
        return is_moment ? sleep_until(deadline_at(clock, time), NULL) : sleep_until(after(from_timespec(time)), left);
    if (!is_moment) return REAL(clock_nanosleep)(clock, flags, time, left);
    struct timespec moment = real_moment(clock, time);
    return REAL(clock_nanosleep)(clock, flags, &moment, left);
}

REPLACES int usleep(useconds_t microseconds) {
    struct timespec length = to_timespec(microseconds * MICROSECOND);
    return nanosleep(&length, NULL);
}

REPLACES unsigned sleep(unsigned seconds) {
    struct timespec left = {seconds, 0};
    return nanosleep(&left, &left) ? left.tv_sec : 0;
}

/* Waiting for a timer's signal. These two have no timeout, but many frames a second go through them. */

REPLACES int sigsuspend(const sigset_t *mask) {
    if (!stepped) return REAL(sigsuspend)(mask);
    wait_in_game_time(&(Waiter){.deadline = NEVER, .interruptible = true, .mask = mask});
    return fail(EINTR);
}

REPLACES int pause(void) {
    if (!stepped) return REAL(pause)();
    wait_in_game_time(&(Waiter){.deadline = NEVER, .interruptible = true});
    return fail(EINTR);
}

/* Waiting for files */

/* Returns false if a signal came first. Otherwise the caller asks the system what is ready. */
static bool await_files(bool (*is_ready)(const void *), const void *files, Time deadline, const sigset_t *mask) {
    Waiter waiter = {deadline, is_ready, files, .awaits_files = true, .interruptible = true, .mask = mask};
    Outcome outcome = is_ready(files) ? READY : wait_in_game_time(&waiter);
    pthread_testcancel();
    return outcome != INTERRUPTED;
}

typedef struct {
    struct pollfd *files;
    nfds_t count;
} Polled;

static bool any_polled(const void *awaited) {
    const Polled *polled = awaited;
    return REAL(poll)(polled->files, polled->count, 0);
}

static int poll_for(struct pollfd *files, nfds_t count, Time timeout, const sigset_t *mask) {
    if (!await_files(any_polled, &(Polled){files, count}, after(timeout), mask)) return fail(EINTR);
    return REAL(poll)(files, count, 0);
}

REPLACES int poll(struct pollfd *files, nfds_t count, int milliseconds) {
    if (passes_on(milliseconds)) return REAL(poll)(files, count, milliseconds);
    return poll_for(files, count, milliseconds * MILLISECOND, NULL);
}

REPLACES int ppoll(struct pollfd *files, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
    if (!timeout || passes_on(from_timespec(timeout))) return REAL(ppoll)(files, count, timeout, mask);
    return poll_for(files, count, from_timespec(timeout), mask);
}

/* Programs that were built with _FORTIFY_SOURCE call these two instead. */
REPLACES int __poll_chk(struct pollfd *files, nfds_t count, int milliseconds, size_t size) {
    return poll(files, count, milliseconds);
}

REPLACES int __ppoll_chk(
    struct pollfd *files, nfds_t count, const struct timespec *timeout, const sigset_t *mask, size_t size
) {
    return ppoll(files, count, timeout, mask);
}

static int epoll_for(int file, struct epoll_event *events, int most, int milliseconds, const sigset_t *mask) {
    int ready = poll_for(&(struct pollfd){file, POLLIN, 0}, 1, milliseconds * MILLISECOND, mask);
    return ready < 0 ? ready : REAL(epoll_wait)(file, events, most, 0);
}

REPLACES int epoll_wait(int file, struct epoll_event *events, int most, int milliseconds) {
    if (passes_on(milliseconds)) return REAL(epoll_wait)(file, events, most, milliseconds);
    return epoll_for(file, events, most, milliseconds, NULL);
}

REPLACES int epoll_pwait(int file, struct epoll_event *events, int most, int milliseconds, const sigset_t *mask) {
    if (passes_on(milliseconds)) return REAL(epoll_pwait)(file, events, most, milliseconds, mask);
    return epoll_for(file, events, most, milliseconds, mask);
}

typedef struct {
    int count;
    fd_set *sets[3];
} Selected;

static int select_at_once(int count, fd_set *const sets[3]) {
    return REAL(select)(count, sets[0], sets[1], sets[2], &(struct timeval){0, 0});
}

static bool any_selected(const void *awaited) {
    const Selected *selected = awaited;
    fd_set copies[3], *sets[3]; /* select overwrites its sets. */
    for (int index = 0; index < 3; index++) {
        sets[index] = selected->sets[index] ? &copies[index] : NULL;
        if (sets[index]) copies[index] = *selected->sets[index];
    }
    return selected->count && select_at_once(selected->count < FD_SETSIZE ? selected->count : FD_SETSIZE, sets);
}

static int select_until(const Selected *selected, Time deadline, const sigset_t *mask) {
    if (!await_files(any_selected, selected, deadline, mask)) return fail(EINTR);
    return select_at_once(selected->count, selected->sets);
}

REPLACES int select(int count, fd_set *reading, fd_set *writing, fd_set *failing, struct timeval *timeout) {
    if (!timeout || passes_on(from_timeval(timeout))) return REAL(select)(count, reading, writing, failing, timeout);
    Time deadline = after(from_timeval(timeout));
    int result = select_until(&(Selected){count, {reading, writing, failing}}, deadline, NULL);
    *timeout = to_timeval(deadline - now);
    return result;
}

REPLACES int pselect(
    int count, fd_set *reading, fd_set *writing, fd_set *failing, const struct timespec *timeout, const sigset_t *mask
) {
    if (!timeout || passes_on(from_timespec(timeout)))
        return REAL(pselect)(count, reading, writing, failing, timeout, mask);
    return select_until(&(Selected){count, {reading, writing, failing}}, after(from_timespec(timeout)), mask);
}

/* Waiting for other threads */

static bool is_posted(const void *semaphore) {
    int value = 0;
    sem_getvalue((sem_t *)semaphore, &value);
    return value > 0;
}

REPLACES int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *moment) {
    if (!stepped) {
        struct timespec real = real_moment(clock, moment);
        return REAL(sem_clockwait)(semaphore, clock, &real);
    }
    while (sem_trywait(semaphore))
        if (wait_in_game_time(&(Waiter){deadline_at(clock, moment), is_posted, semaphore}) == TIMED_OUT)
            return fail(ETIMEDOUT);
    return 0;
}

REPLACES int sem_timedwait(sem_t *semaphore, const struct timespec *moment) {
    return sem_clockwait(semaphore, CLOCK_REALTIME, moment);
}

REPLACES int pthread_cond_clockwait(
    pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *moment
) {
    if (!stepped) {
        struct timespec real = real_moment(clock, moment);
        return REAL(pthread_cond_clockwait)(condition, mutex, clock, &real);
    }
    Waiter waiter = {.deadline = deadline_at(clock, moment), .awaited = condition, .mutex = mutex};
    Outcome outcome = wait_in_game_time(&waiter);
    pthread_mutex_lock(mutex);
    return outcome == TIMED_OUT ? ETIMEDOUT : 0;
}

REPLACES int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *moment) {
    return pthread_cond_clockwait(condition, mutex, clock_of(moment), moment);
}

/* This may wake more than one thread, which every user of conditions must allow for. */
REPLACES int pthread_cond_signal(pthread_cond_t *condition) {
    int result = REAL(pthread_cond_signal)(condition);
    if (stepped) wake_awaiting(condition);
    return result;
}

REPLACES int pthread_cond_broadcast(pthread_cond_t *condition) {
    int result = REAL(pthread_cond_broadcast)(condition);
    if (stepped) wake_awaiting(condition);
    return result;
}
