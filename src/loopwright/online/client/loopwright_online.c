/* The program's side of online tuning. Part of loopwright, under the MIT licence. It compiles as C99 and as C++.
 *
 * The tuner sends turns ahead of time: values, and for how many steps to use them. The socket never blocks, and is
 * touched only between turns. Reals travel as their bits and no arithmetic is done on them, so neither the locale nor
 * the floating-point state plays a part.
 */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "loopwright_online.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { MOST_PARAMETERS = 64, MOST_TURNS = 16, MOST_STEPS = 256, MOST_READS = 8 };
enum { LONGEST_NAME = 63, LONGEST_WORDS = 511, LONGEST_SECRET = 128, LONGEST_LINE = 767 };
static const int64_t SECOND = 1000000000;
static const uint64_t FAILURE = UINT64_C(0x7ff8000000000000);

enum state { DECLARING, SEEKING, CONNECTED, ALONE, CONVERGED };

/* A value is 64 bits: a real's own, or a signed integer. A word is an integer from 0, which `offset` is added to. */
struct parameter {
    char name[LONGEST_NAME + 1];
    int *integer;
    double *real;
    int64_t low, high, step, offset;
    double real_low, real_high;
    uint64_t initial;
};

struct turn {
    uint64_t number, steps, values[MOST_PARAMETERS];
};

struct text {
    size_t length;
    char bytes[(MOST_PARAMETERS + 2) * (LONGEST_LINE + 1)];
};

union address {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct loopwright_search {
    char name[LONGEST_NAME + 1];
    enum state state;
    int count;
    struct parameter parameters[MOST_PARAMETERS];
    uint64_t best[MOST_PARAMETERS];

    /* A ring. `measuring`: the variables were last set from the first turn, and their cost is still to come. */
    struct turn turns[MOST_TURNS];
    int first_turn, turn_count, measuring;
    uint64_t steps_taken;
    int64_t fetched_at;

    union address address;
    socklen_t address_length;
    int socket, has_heard, has_missed;
    pid_t owner;
    int64_t next_attempt;
    char greeting[LONGEST_LINE + 1];
    struct text declarations, input, output;
};

static int64_t now(void)
{
    struct timespec time = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

/* Nothing is written to a pipe that is full or broken, which would block or raise SIGPIPE. */
static void say(const char *name, const char *what, const char *detail)
{
    int saved = errno;
    char line[LONGEST_LINE + 1];
    struct pollfd errors = {STDERR_FILENO, POLLOUT, 0};
    if (snprintf(line, sizeof line, "loopwright: %.63s: %.200s%.400s\n", name, what, detail) > 0 &&
        poll(&errors, 1, 0) == 1 && errors.revents == POLLOUT) {
        ssize_t written = write(STDERR_FILENO, line, strlen(line));
        (void)written;
    }
    errno = saved;
}

static int append(struct text *text, const char *bytes, size_t length)
{
    if (length > sizeof text->bytes - text->length)
        return 0;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    return 1;
}

static void consume(struct text *text, size_t length)
{
    text->length -= length;
    memmove(text->bytes, text->bytes + length, text->length);
}

static int is_plain(const char *text, size_t longest, char lowest)
{
    size_t length = 0;
    while (text && text[length] >= lowest && text[length] <= '~')
        length++;
    return length > 0 && length <= longest && !text[length];
}

/* ---- Values ---- */

static uint64_t bits_of(const double *real)
{
    uint64_t bits;
    memcpy(&bits, real, sizeof bits);
    return bits;
}

static int is_finite(uint64_t bits)
{
    return (bits >> 52 & 0x7ff) != 0x7ff;
}

static uint64_t value_of(const struct parameter *parameter)
{
    return parameter->real ? bits_of(parameter->real) : (uint64_t)(*parameter->integer - parameter->offset);
}

static int is_declared(const struct parameter *parameter, uint64_t value)
{
    int64_t integer = (int64_t)value;
    double real;
    memcpy(&real, &value, sizeof real);
    if (value == parameter->initial)
        return 1;
    if (parameter->real)
        return is_finite(value) ? parameter->real_low <= real && real <= parameter->real_high : 0;
    return parameter->low <= integer && integer <= parameter->high && (integer - parameter->low) % parameter->step == 0;
}

static int load(loopwright_search *search, const uint64_t *values)
{
    int changed = 0;
    for (int i = 0; i < search->count; i++) {
        const struct parameter *parameter = &search->parameters[i];
        if (value_of(parameter) == values[i])
            continue;
        changed = 1;
        if (parameter->real)
            memcpy(parameter->real, &values[i], sizeof values[i]);
        else
            *parameter->integer = (int)((int64_t)values[i] + parameter->offset);
    }
    return changed;
}

static int holds(const loopwright_search *search, const uint64_t *values)
{
    for (int i = 0; i < search->count; i++)
        if (value_of(&search->parameters[i]) != values[i])
            return 0;
    return 1;
}

/* ---- What the tuner says ---- */

static void hang_up(loopwright_search *search, enum state next)
{
    if (search->socket >= 0)
        close(search->socket);
    search->socket = -1;
    search->state = next;
    search->turn_count = search->measuring = 0;
    search->steps_taken = 0;
    search->input.length = search->output.length = 0;
}

static void give_up(loopwright_search *search, const char *reason)
{
    say(search->name, reason, "; going on with the best values known");
    hang_up(search, ALONE);
}

/* A blank and 16 hexadecimal digits. Returns what follows, or NULL. */
static const char *read_number(const char *text, uint64_t *number)
{
    if (!text || *text != ' ' || strspn(text + 1, "0123456789abcdef") != 16)
        return NULL;
    *number = strtoull(text + 1, NULL, 16);
    return text + 17;
}

static int read_values(const loopwright_search *search, const char *text, uint64_t *values)
{
    for (int i = 0; i < search->count; i++)
        if (!(text = read_number(text, &values[i])) || !is_declared(&search->parameters[i], values[i]))
            return 0;
    return text && !*text;
}

static int obey(loopwright_search *search, const char *line)
{
    struct turn turn;
    memset(&turn, 0, sizeof turn);
    if (!strncmp(line, "run", 3)) {
        const char *values = read_number(read_number(line + 3, &turn.number), &turn.steps);
        if (!read_values(search, values, turn.values) || turn.steps < 1 || turn.steps > MOST_STEPS ||
            search->turn_count == MOST_TURNS)
            return 0;
        search->turns[(search->first_turn + search->turn_count++) % MOST_TURNS] = turn;
    } else if (!strncmp(line, "best", 4) && read_values(search, line + 4, turn.values)) {
        memcpy(search->best, turn.values, sizeof search->best);
    } else if (!strcmp(line, "done")) {
        hang_up(search, CONVERGED);
    } else if (!strncmp(line, "refused ", 8) && is_plain(line, LONGEST_LINE, ' ')) {
        say(search->name, "not tuned: ", line + 8);
        hang_up(search, ALONE);
    } else {
        return 0;
    }
    return 1;
}

static void obey_all(loopwright_search *search)
{
    struct text *input = &search->input;
    char *end;
    while ((end = (char *)memchr(input->bytes, '\n', input->length))) {
        *end = 0;
        if (!obey(search, input->bytes))
            break;
        if (search->state != CONNECTED)
            return;
        consume(input, (size_t)(end - input->bytes) + 1);
    }
    if (end || input->length == sizeof input->bytes)
        give_up(search, "the tuner sent something that was not declared");
}

/* ---- The connection ---- */

/* A path, or tcp:ADDRESS:PORT. The address is numeric, because looking up a name may wait. */
static int read_address(loopwright_search *search, const char *text)
{
    union address *address = &search->address;
    char host[INET6_ADDRSTRLEN] = "", *end;
    const char *colon = strrchr(text, ':');
    unsigned long port;
    if (strncmp(text, "tcp:", 4)) {
        if (strlen(text) >= sizeof address->local.sun_path)
            return 0;
        address->local.sun_family = AF_UNIX;
        memcpy(address->local.sun_path, text, strlen(text));
        search->address_length = sizeof address->local;
        return 1;
    }
    port = strtoul(colon + 1, &end, 10);
    if (colon < text + 4 || (size_t)(colon - text - 4) >= sizeof host || *end || port < 1 || port > 65535)
        return 0;
    memcpy(host, text + 4, (size_t)(colon - text - 4));
    if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1) {
        address->v4.sin_family = AF_INET;
        address->v4.sin_port = htons((uint16_t)port);
        search->address_length = sizeof address->v4;
        return 1;
    }
    address->v6.sin6_family = AF_INET6;
    address->v6.sin6_port = htons((uint16_t)port);
    search->address_length = sizeof address->v6;
    return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
}

static void configure(loopwright_search *search)
{
    const char *address = getenv("LOOPWRIGHT_ONLINE"), *secret = getenv("LOOPWRIGHT_ONLINE_SECRET");
    search->state = ALONE;
    if (!address || !*address || !search->count)
        return;
    if (!read_address(search, address)) {
        say(search->name, "not tuned: LOOPWRIGHT_ONLINE is neither a socket's path nor like tcp:10.0.0.1:7000", "");
        return;
    }
    if (search->address.any.sa_family == AF_UNIX)
        secret = "-";
    if (!secret || !is_plain(secret, LONGEST_SECRET, '!')) {
        say(search->name, "not tuned: TCP needs the tuner's secret in LOOPWRIGHT_ONLINE_SECRET", "");
        return;
    }
    snprintf(search->greeting, sizeof search->greeting, "loopwright 1 %.63s %.128s\n", search->name, secret);
    search->state = SEEKING;
}

/* A tuner that has never answered may yet start, so it is tried again every second. */
static void lose(loopwright_search *search)
{
    if (search->has_heard) {
        give_up(search, "the tuner has gone");
        return;
    }
    if (!search->has_missed)
        say(search->name, "no tuner answers at LOOPWRIGHT_ONLINE; using the defaults until one does", "");
    search->has_missed = 1;
    search->next_attempt = now() + SECOND;
    hang_up(search, SEEKING);
}

static void dial(loopwright_search *search)
{
    int family = search->address.any.sa_family, yes = 1;
    search->socket = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (search->socket < 0 ||
        (connect(search->socket, &search->address.any, search->address_length) && errno != EINPROGRESS)) {
        lose(search);
        return;
    }
    if (family != AF_UNIX)
        setsockopt(search->socket, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    append(&search->output, search->greeting, strlen(search->greeting));
    append(&search->output, search->declarations.bytes, search->declarations.length);
    append(&search->output, "start\n", 6);
    search->owner = getpid();
    search->state = CONNECTED;
}

/* A failure shows in the next read, after the tuner's last words. */
static void flush(loopwright_search *search)
{
    struct text *output = &search->output;
    ssize_t sent = output->length ? send(search->socket, output->bytes, output->length, MSG_NOSIGNAL) : 0;
    if (sent > 0)
        consume(output, (size_t)sent);
}

static void receive(loopwright_search *search)
{
    struct text *input = &search->input;
    for (int reads = 0; reads < MOST_READS && search->state == CONNECTED; reads++) {
        ssize_t got = recv(search->socket, input->bytes + input->length, sizeof input->bytes - input->length, 0);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (got <= 0) {
            lose(search);
            return;
        }
        search->has_heard = 1;
        input->length += (size_t)got;
        obey_all(search);
    }
}

static void exchange(loopwright_search *search)
{
    int saved;
    if (search->state == ALONE || search->state == CONVERGED)
        return;
    saved = errno;
    if (search->state == DECLARING)
        configure(search);
    if (search->state == SEEKING && now() >= search->next_attempt)
        dial(search);
    if (search->state == CONNECTED && search->owner != getpid())
        hang_up(search, ALONE); /* After a fork, the connection is the parent's. */
    if (search->state == CONNECTED) {
        flush(search);
        receive(search);
    }
    errno = saved;
}

/* ---- Declaring ---- */

loopwright_search *loopwright_join(const char *name)
{
    int saved = errno;
    loopwright_search *search;
    if (!name || !is_plain(name, LONGEST_NAME, '!')) {
        say("loopwright_join", "not tuned: a name is 1 to 63 ASCII characters with no blank", "");
        return NULL;
    }
    if ((search = (loopwright_search *)calloc(1, sizeof *search))) {
        memcpy(search->name, name, strlen(name));
        search->socket = -1;
    }
    errno = saved;
    return search;
}

static const char *objection(const loopwright_search *search, const char *name, const struct parameter *parameter)
{
    if (search->state != DECLARING)
        return "it is declared after the first fetch";
    if (search->count == MOST_PARAMETERS)
        return "a search has at most 64 parameters";
    if (!parameter->integer && !parameter->real)
        return "it has no variable";
    for (const struct parameter *other = search->parameters; other < search->parameters + search->count; other++)
        if (!strcmp(other->name, name) || (other->integer == parameter->integer && other->real == parameter->real))
            return "its name or its variable was declared before";
    return NULL;
}

static int declare(loopwright_search *search, const char *kind, const char *name, struct parameter *parameter,
                   const char *range, const char *fault)
{
    char line[LONGEST_LINE + 1];
    const char *reason;
    if (!search)
        return -1;
    if (!name || !is_plain(name, LONGEST_NAME, '!')) {
        say(search->name, "a parameter's name is 1 to 63 ASCII characters with no blank", "");
        return -1;
    }
    if ((reason = objection(search, name, parameter)) || (reason = fault)) {
        snprintf(line, sizeof line, "%.63s is not tuned: ", name);
        say(search->name, line, reason);
        return -1;
    }
    memcpy(parameter->name, name, strlen(name));
    search->best[search->count] = parameter->initial = value_of(parameter);
    search->parameters[search->count++] = *parameter;
    snprintf(line, sizeof line, "%.7s %.63s %016" PRIx64 " %.511s\n", kind, name, parameter->initial, range);
    append(&search->declarations, line, strlen(line));
    return 0;
}

static struct parameter integers(int *variable, int low, int high, int step)
{
    struct parameter parameter;
    memset(&parameter, 0, sizeof parameter);
    parameter.integer = variable;
    parameter.low = low;
    parameter.high = high;
    parameter.step = step;
    return parameter;
}

int loopwright_integer(loopwright_search *search, const char *name, int *variable, int low, int high, int step)
{
    struct parameter parameter = integers(variable, low, high, step);
    char range[64];
    snprintf(range, sizeof range, "%016" PRIx64 " %016" PRIx64 " %016" PRIx64, (uint64_t)parameter.low,
             (uint64_t)parameter.high, (uint64_t)parameter.step);
    return declare(search, "integer", name, &parameter, range,
                   low <= high && step > 0 ? NULL : "it needs low <= high and step > 0");
}

int loopwright_real(loopwright_search *search, const char *name, double *variable, double low, double high)
{
    struct parameter parameter = integers(NULL, 0, 0, 0);
    int are_finite = is_finite(bits_of(&low)) && is_finite(bits_of(&high)) && variable && is_finite(bits_of(variable));
    char range[64];
    parameter.real = variable;
    parameter.real_low = low;
    parameter.real_high = high;
    snprintf(range, sizeof range, "%016" PRIx64 " %016" PRIx64, bits_of(&low), bits_of(&high));
    return declare(search, "real", name, &parameter, range,
                   are_finite && low <= high ? NULL : "it needs finite numbers, and low <= high");
}

int loopwright_word_from(loopwright_search *search, const char *name, int *variable, const char *words, int first)
{
    struct parameter parameter = integers(variable, 0, -1, 1);
    const char *fault = NULL;
    parameter.offset = first;
    if (!words || !is_plain(words, LONGEST_WORDS, ' '))
        words = "";
    for (const char *word = words; *(word += strspn(word, " ,")); word += strcspn(word, " ,"))
        parameter.high++;
    if (parameter.high < 0)
        fault = "it needs words, in at most 511 ASCII characters";
    else if (first + parameter.high > INT_MAX || (variable && value_of(&parameter) > (uint64_t)parameter.high))
        fault = "its default is not the number of one of its words";
    return declare(search, "word", name, &parameter, words, fault);
}

int loopwright_word(loopwright_search *search, const char *name, int *variable, const char *words)
{
    return loopwright_word_from(search, name, variable, words, 0);
}

/* ---- Stepping ---- */

int loopwright_fetch(loopwright_search *search)
{
    int changed;
    if (!search)
        return 0;
    if (!search->turn_count)
        exchange(search);
    search->measuring = search->turn_count > 0;
    changed = load(search, search->measuring ? search->turns[search->first_turn].values : search->best);
    if (search->measuring)
        search->fetched_at = now();
    return changed;
}

/* `kind` is 'c' for the bits of a real, or 't' for nanoseconds. A failure ends its turn at once. */
static void report(loopwright_search *search, char kind, uint64_t cost)
{
    const struct turn *turn = &search->turns[search->first_turn];
    char line[64];
    int length = 0, is_last;
    if (!holds(search, turn->values)) {
        /* The program has overruled the values, so the cost is not theirs. */
        kind = 'c';
        cost = FAILURE;
    }
    search->measuring = 0;
    if (!search->steps_taken)
        length = snprintf(line, sizeof line, "costs %016" PRIx64, turn->number);
    is_last = ++search->steps_taken == turn->steps || (kind == 'c' && !is_finite(cost));
    line[length++] = ' ';
    line[length++] = kind;
    for (int shift = 60; shift >= 0; shift -= 4)
        line[length++] = "0123456789abcdef"[cost >> shift & 15];
    line[length] = '\n';
    if (!append(&search->output, line, (size_t)(length + is_last))) {
        int saved = errno;
        give_up(search, "the tuner does not listen");
        errno = saved;
    } else if (is_last) {
        search->first_turn = (search->first_turn + 1) % MOST_TURNS;
        search->turn_count--;
        search->steps_taken = 0;
        exchange(search);
    }
}

void loopwright_report(loopwright_search *search, double cost)
{
    if (search && search->measuring)
        report(search, 'c', bits_of(&cost));
}

void loopwright_report_time(loopwright_search *search)
{
    if (search && search->measuring)
        report(search, 't', (uint64_t)(now() - search->fetched_at));
}

int loopwright_best(loopwright_search *search)
{
    if (!search)
        return 0;
    exchange(search);
    search->measuring = 0;
    return load(search, search->best);
}

int loopwright_converged(loopwright_search *search)
{
    if (search)
        exchange(search);
    return search && search->state == CONVERGED;
}

int loopwright_searching(loopwright_search *search)
{
    if (search)
        exchange(search);
    return search && search->state == CONNECTED;
}

void loopwright_leave(loopwright_search *search)
{
    int saved = errno;
    if (!search)
        return;
    if (search->state == CONNECTED && search->owner == getpid()) {
        append(&search->output, " bye\n", 5); /* It may end a line of costs. */
        flush(search);
    }
    hang_up(search, ALONE);
    free(search);
    errno = saved;
}
