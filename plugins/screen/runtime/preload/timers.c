/* Timers in game time. The system's own timer stays off until its time has come, and is then set off at once. */
#include "clock.h"

#include <sys/time.h>
#include <sys/timerfd.h>

#define MOST_TIMERS 64

typedef enum { UNUSED, ALARM, FILE_TIMER, POSIX_TIMER } Kind;

typedef struct {
    Kind kind;
    intptr_t name; /* Its file or its timer_t. */
    Time due, interval;
} Timer;

static Timer timers[MOST_TIMERS];

/* Sets a timer if `wanted` is given, and tells in `old` how it was set. */
static int exchange(Kind kind, intptr_t name, bool is_moment, const struct itimerspec *wanted, struct itimerspec *old) {
    sigset_t usual_mask;
    lock_scheduler(&usual_mask);
    Timer *timer = NULL;
    for (Timer *each = timers; each < timers + MOST_TIMERS; each++)
        if ((each->kind == kind && each->name == name) || (!timer && each->kind == UNUSED)) timer = each;
    Timer before = timer ? *timer : (Timer){UNUSED};
    if (timer && wanted) {
        const struct timespec *value = &wanted->it_value;
        Time due = is_moment ? deadline_at(clock_of(value), value) : now + from_timespec(value);
        *timer = (Timer){from_timespec(value) ? kind : UNUSED, name, due, from_timespec(&wanted->it_interval)};
    }
    if (old) *old = (struct itimerspec){{0, 0}, {0, 0}};
    if (old && before.kind) *old = (struct itimerspec){to_timespec(before.interval), to_timespec(before.due - now)};
    unlock_scheduler(&usual_mask);
    if (!timer) errno = EAGAIN;
    return timer ? 0 : -1;
}

Time next_timer(void) {
    Time next = NEVER;
    for (Timer *each = timers; each < timers + MOST_TIMERS; each++)
        if (each->kind && each->due < next) next = each->due;
    return next;
}

/* Returns false if the game has since closed or deleted the timer. */
static bool fire(const Timer *timer) {
    static const struct itimerspec at_once = {{0, 0}, {0, 1}};
    struct itimerspec left = at_once;
    if (timer->kind == ALARM) return !kill(getpid(), SIGALRM);
    if (timer->kind == FILE_TIMER) {
        if (REAL(timerfd_settime)(timer->name, 0, &at_once, NULL)) return false;
        while (!REAL(timerfd_gettime)(timer->name, &left) && from_timespec(&left.it_value)) {}
    } else {
        if (REAL(timer_settime)((timer_t)timer->name, 0, &at_once, NULL)) return false;
        while (!REAL(timer_gettime)((timer_t)timer->name, &left) && from_timespec(&left.it_value)) {}
    }
    /* The system calls a timer expired a moment before its interrupt tells anyone. */
    REAL(nanosleep)(&at_once.it_value, NULL);
    return true;
}

bool fire_timers(void) {
    bool any = false;
    for (Timer *each = timers; each < timers + MOST_TIMERS; each++) {
        if (!each->kind || each->due > now) continue;
        any = true;
        if (fire(each) && each->interval) each->due += ((now - each->due) / each->interval + 1) * each->interval;
        else each->kind = UNUSED;
    }
    return any;
}

/* Alarms */

static int exchange_alarm(const struct itimerval *wanted, struct itimerval *old) {
    struct itimerspec exact, before;
    if (wanted) {
        exact.it_interval = to_timespec(from_timeval(&wanted->it_interval));
        exact.it_value = to_timespec(from_timeval(&wanted->it_value));
    }
    int result = exchange(ALARM, 0, false, wanted ? &exact : NULL, &before);
    if (old) {
        old->it_interval = to_timeval(from_timespec(&before.it_interval));
        old->it_value = to_timeval(from_timespec(&before.it_value));
    }
    return result;
}

/* Take over an alarm that the game set before it opened the display. */
void adopt_alarm(void) {
    struct itimerval off = {{0, 0}, {0, 0}}, running;
    if (!REAL(setitimer)(ITIMER_REAL, &off, &running)) exchange_alarm(&running, NULL);
}

REPLACES int setitimer(__itimer_which_t which, const struct itimerval *wanted, struct itimerval *old) {
    return stepped && which == ITIMER_REAL ? exchange_alarm(wanted, old) : REAL(setitimer)(which, wanted, old);
}

REPLACES int getitimer(__itimer_which_t which, struct itimerval *value) {
    return stepped && which == ITIMER_REAL ? exchange_alarm(NULL, value) : REAL(getitimer)(which, value);
}

REPLACES unsigned alarm(unsigned seconds) {
    struct itimerval old;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {seconds, 0}}, &old);
    return old.it_value.tv_sec + (old.it_value.tv_usec > 0);
}

REPLACES useconds_t ualarm(useconds_t first, useconds_t interval) {
    struct itimerval wanted = {to_timeval(interval * MICROSECOND), to_timeval(first * MICROSECOND)}, old;
    setitimer(ITIMER_REAL, &wanted, &old);
    return from_timeval(&old.it_value) / MICROSECOND;
}

/* Timers of their own */

/* What to ask of the system: nothing while stepped, and otherwise the same on the system's clock. */
static struct itimerspec real_setting(bool is_moment, const struct itimerspec *wanted) {
    if (stepped) return (struct itimerspec){{0, 0}, {0, 0}};
    if (!is_moment || !from_timespec(&wanted->it_value)) return *wanted;
    return (struct itimerspec){wanted->it_interval, real_moment(clock_of(&wanted->it_value), &wanted->it_value)};
}

REPLACES int timerfd_settime(int file, int flags, const struct itimerspec *wanted, struct itimerspec *old) {
    struct itimerspec real = real_setting(flags & TFD_TIMER_ABSTIME, wanted);
    int result = REAL(timerfd_settime)(file, flags, &real, old);
    return result || !stepped ? result : exchange(FILE_TIMER, file, flags & TFD_TIMER_ABSTIME, wanted, old);
}

REPLACES int timerfd_gettime(int file, struct itimerspec *value) {
    return stepped ? exchange(FILE_TIMER, file, false, NULL, value) : REAL(timerfd_gettime)(file, value);
}

REPLACES int timer_settime(timer_t timer, int flags, const struct itimerspec *wanted, struct itimerspec *old) {
    struct itimerspec real = real_setting(flags & TIMER_ABSTIME, wanted);
    int result = REAL(timer_settime)(timer, flags, &real, old);
    return result || !stepped ? result : exchange(POSIX_TIMER, (intptr_t)timer, flags & TIMER_ABSTIME, wanted, old);
}

REPLACES int timer_gettime(timer_t timer, struct itimerspec *value) {
    return stepped ? exchange(POSIX_TIMER, (intptr_t)timer, false, NULL, value) : REAL(timer_gettime)(timer, value);
}
