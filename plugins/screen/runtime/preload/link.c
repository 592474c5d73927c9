/* The game's two links: to Playloop, and a connection of our own to its X server.
 *
 * Playloop sends a `Grant`, followed by X requests that press keys and move the pointer. They are passed to
 * the server, and the slice begins once it has handed the game their events. At the slice's end, when the
 * server has drawn all that the game sent, Playloop gets the server's 32-byte answer on where the pointer is.
 */
#include "clock.h"

#include <linux/sockios.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#define X_REPLY 1
#define X_QUERY_POINTER 38
#define MOST_DISPLAY_FILES 16
#define DRAWING_BYTES 28 /* The shortest request that copies a picture. Questions are shorter. */

typedef struct {
    Time length;
    int64_t input_bytes;
} Grant;

static int playloop = -1, display = -1;
static int game_files[MOST_DISPLAY_FILES]; /* The game's own latest connections to the display. */
static unsigned game_file_count;
static uint32_t root_window;
static uint8_t answer[32];

/* With Playloop or the display gone, the game has no reason to go on. */
static void send_all(int file, const void *bytes, size_t size) {
    for (ssize_t sent; size; size -= sent, bytes = (const char *)bytes + sent)
        if ((sent = send(file, bytes, size, MSG_NOSIGNAL)) <= 0) _exit(0);
}

static void receive_all(int file, void *bytes, size_t size) {
    while (size) {
        ssize_t received = recv(file, bytes, size, 0);
        if (received < 0 && errno == EINTR) continue;
        if (received <= 0) _exit(0);
        size -= received;
        bytes = (char *)bytes + received;
    }
}

static void round_trip(void) {
    struct {
        uint8_t code, unused;
        uint16_t words;
        uint32_t window;
    } request = {X_QUERY_POINTER, 0, 2, root_window};
    send_all(display, &request, sizeof request);
    do receive_all(display, answer, sizeof answer); /* Some events go to every client. */
    while (answer[0] != X_REPLY);
}

static bool is_display(const struct sockaddr_un *address, socklen_t size) {
    static const char name[] = "/.X11-unix/X";
    size_t start = offsetof(struct sockaddr_un, sun_path);
    return size > start && address->sun_family == AF_UNIX &&
           memmem(address->sun_path, size - start, name, sizeof name - 1);
}

static bool is_game_file(int file) {
    for (unsigned index = 0; index < game_file_count && index < MOST_DISPLAY_FILES; index++)
        if (game_files[index] == file) return true;
    return false;
}

bool display_is_behind(void) {
    for (unsigned index = 0; index < game_file_count && index < MOST_DISPLAY_FILES; index++) {
        struct sockaddr_un peer = {0};
        socklen_t size = sizeof peer;
        int unread = 0, file = game_files[index];
        if (ioctl(file, SIOCOUTQ, &unread) || !unread) continue;
        /* The game may have closed that connection, and used its number for something else. */
        if (!getpeername(file, (struct sockaddr *)&peer, &size) && is_display(&peer, size)) return true;
    }
    return false;
}

/* The server carries out all that it has read from one client before it turns to the next. */
void sync_display(void) {
    bool was_behind;
    do {
        was_behind = display_is_behind();
        round_trip();
    } while (was_behind);
}

Time await_slice(bool *had_input) {
    static bool has_begun;
    if (has_begun) send_all(playloop, answer, sizeof answer);
    has_begun = true;
    Grant grant;
    receive_all(playloop, &grant, sizeof grant);
    char requests[1024];
    for (size_t left = grant.input_bytes, size; left; left -= size) {
        size = left < sizeof requests ? left : sizeof requests;
        receive_all(playloop, requests, size);
        send_all(display, requests, size);
    }
    if ((*had_input = grant.input_bytes)) round_trip();
    return grant.length;
}

static int connected(const void *address, socklen_t size) {
    int file = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (file >= 0 && REAL(connect)(file, (const struct sockaddr *)address, size)) {
        close(file);
        return -1;
    }
    return file;
}

/* X11's opening exchange, in this machine's byte order. It finds the root window. */
static bool greet_display(void) {
    struct {
        uint8_t order, unused;
        uint16_t major, minor, no_password[3];
    } greeting = {__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 'l' : 'B', 0, 11, 0, {0}};
    struct {
        uint8_t accepted, unused;
        uint16_t major, minor, words;
    } heading;
    send_all(display, &greeting, sizeof greeting);
    receive_all(display, &heading, sizeof heading);
    if (heading.accepted != 1) return false;
    uint8_t *setup = malloc(4 * heading.words);
    receive_all(display, setup, 4 * heading.words);
    uint16_t vendor_length;
    memcpy(&vendor_length, setup + 16, sizeof vendor_length);
    size_t first_screen = 32 + (vendor_length + 3) / 4 * 4 + 8 * setup[21]; /* After the pixel formats. */
    memcpy(&root_window, setup + first_screen, sizeof root_window);
    free(setup);
    return true;
}

static void close_links(void) {
    give_back_time();
    close(playloop);
    close(display);
    playloop = display = -1;
}

static void open_links(const struct sockaddr_un *server, socklen_t size, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    display = connected(server, size);
    if (display < 0 || !greet_display() || (playloop = connected(&address, sizeof address)) < 0) {
        close_links();
        return;
    }
    pthread_atfork(NULL, NULL, close_links);
    start_scheduler();
}

REPLACES int connect(int file, __CONST_SOCKADDR_ARG address, socklen_t size) {
    static atomic_flag has_tried = ATOMIC_FLAG_INIT;
    const struct sockaddr_un *server;
    memcpy(&server, &address, sizeof server); /* Its type is a pointer or a union of them, by compiler. */
    int result = REAL(connect)(file, address, size);
    const char *path = getenv("PLAYLOOP_CLOCK_SOCKET");
    if (!result && path && is_display(server, size)) {
        game_files[game_file_count++ % MOST_DISPLAY_FILES] = file;
        if (!atomic_flag_test_and_set(&has_tried)) open_links(server, size, path);
    }
    return result;
}

/* How XCB, and so Xlib, sends its requests. */
REPLACES ssize_t writev(int file, const struct iovec *parts, int count) {
    ssize_t written = REAL(writev)(file, parts, count);
    if (written >= DRAWING_BYTES && is_game_file(file)) note_drawing();
    return written;
}
