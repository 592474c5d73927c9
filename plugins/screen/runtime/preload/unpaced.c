/* Work takes no game time, which suits a game that waits out the rest of each frame. This file is for the others.
 *
 * An unpaced game draws as often as the machine allows, and moves things by the time that has passed. It is
 * given a hundred frames a second. A game that spins on the clock is charged for each look at it.
 */
#include "clock.h"

#define SHORTEST_WAIT (100 * MICROSECOND) /* About what the shortest sleep really takes. */
#define TOKEN_WAIT MILLISECOND
#define UNPACED_FRAME (10 * MILLISECOND)
#define FRAMES_TO_TELL 16
#define MOST_READINGS_IN_A_FRAME 16
/* A thread is spinning once it has looked this often, or worked this long, while time stood still. */
#define SPIN_LOOKS 1000
#define SPIN_WORK (50 * MILLISECOND)
#define SHORTEST_SPIN (250 * MICROSECOND)

static PER_THREAD struct {
    bool has_drawn, has_read;
    int score; /* Rises with each token wait that follows a frame, and falls with each other wait. */
} since_wait;

static PER_THREAD struct {
    unsigned leaps_seen;
    bool has_drawn;         /* Since the last reading. */
    int readings;           /* Since the last frame. */
    int frames, looks;      /* In a row, with no wait. */
    Time work;              /* The thread's CPU time when it began to spin, or was last charged. */
} busy;

/* The deadline of a wait of this length. */
Time after(Time length) {
    bool ends_a_frame = length <= TOKEN_WAIT && since_wait.has_drawn && since_wait.has_read;
    since_wait.has_drawn = since_wait.has_read = false;
    if (ends_a_frame && since_wait.score < 2 * FRAMES_TO_TELL) since_wait.score++;
    if (!ends_a_frame && since_wait.score > 0) since_wait.score--;
    if (ends_a_frame && since_wait.score >= FRAMES_TO_TELL) return now + UNPACED_FRAME;
    return now + (length < SHORTEST_WAIT ? SHORTEST_WAIT : length);
}

void note_drawing(void) {
    since_wait.has_drawn = busy.has_drawn = true;
}

/* A thread that has seen time move on, other than by `charge`, has waited. */
static void forget_if_waited(void) {
    if (busy.leaps_seen == leaps) return;
    memset(&busy, 0, sizeof busy);
    busy.leaps_seen = leaps;
}

static void charge(Time cost) {
    wait_in_game_time(&(Waiter){.deadline = now + cost});
    busy.leaps_seen = leaps;
    busy.work = real_time(CLOCK_THREAD_CPUTIME_ID);
}

/* For a look at the clock, or at files with no timeout. Spinning takes as long in game time as it really does. */
void note_poll(void) {
    if (holds_lock) return;
    forget_if_waited();
    if (busy.looks < SPIN_LOOKS && ++busy.looks % 16) return; /* Reading the CPU time is slow. */
    Time work = real_time(CLOCK_THREAD_CPUTIME_ID);
    if (!busy.work) busy.work = work;
    Time cost = work - busy.work;
    if (busy.looks < SPIN_LOOKS && cost < SPIN_WORK) return;
    busy.looks = SPIN_LOOKS;
    charge(cost < SHORTEST_SPIN ? SHORTEST_SPIN : cost > UNPACED_FRAME ? UNPACED_FRAME : cost);
}

void note_reading(void) {
    if (holds_lock) return;
    forget_if_waited();
    since_wait.has_read = true;
    bool follows_a_frame = busy.has_drawn;
    busy.has_drawn = false;
    busy.readings = follows_a_frame ? 0 : busy.readings + (busy.readings <= MOST_READINGS_IN_A_FRAME);
    if (busy.readings > MOST_READINGS_IN_A_FRAME) busy.frames = 0;
    if (follows_a_frame && busy.frames < FRAMES_TO_TELL) busy.frames++;
    if (!follows_a_frame || busy.frames < FRAMES_TO_TELL) return note_poll();
    busy.looks = 0;
    charge(UNPACED_FRAME);
}
