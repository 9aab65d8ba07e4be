/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Recovery from a killed process by message logging, on UCP.
 *
 * Ranks on a ring each pass a value to the right at every step, and mix what
 * they receive into their state. A sender forgets a value once it is safe: when
 * the receiver has logged it with its protector, whom a daemon names. One rank
 * is killed halfway. Its peers learn of that from UCP's error handler; it is
 * restarted, replays its log, and all reach the result of an undisturbed run.
 *
 *     cc -o protector protector.c -lucp -lucs
 *     torusctl run --emulate 5 -- ./protector
 */

#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define CHECK(_call) check((_call), #_call)

enum {
    RANKS       = 4,
    DAEMON      = RANKS, /* One more process, after the ranks */
    PROCESSES   = RANKS + 1,
    VICTIM      = 1,
    STEPS       = 100,
    MAX_ADDRESS = 2048,
    NAP_MS      = 10 /* Between looks at the directory, which wakes nobody */
};

enum {
    AM_REQUEST,
    AM_REPLY
};

typedef enum {
    ASK_PROTECTOR, /* Of the rank in "index" */
    TAKE_VALUE,    /* Answers with the number of values that are safe */
    LOG_APPEND,    /* Answers with the log's length */
    LOG_LENGTH,
    LOG_READ
} question_t;

typedef struct {
    uint64_t question, index, value;
} request_t;

typedef struct {
    uint64_t length;
    uint64_t values[STEPS];
} log_t;

/* Stands in for a launcher's key-value store. */
static struct {
    atomic_int finished;
    struct {
        atomic_int life; /* Rises when a new address is complete */
        char address[MAX_ADDRESS];
    } process[PROCESSES];
} * directory;

typedef struct {
    ucp_ep_h ep;
    int life; /* That the endpoint leads to, or last led to */
    bool failed;
} peer_t;

static int self;
static ucp_context_h context;
static ucp_worker_h worker;
static peer_t peers[PROCESSES];

static log_t received; /* By this rank */
static uint64_t safe;  /* How much of that its protector has acknowledged */
static log_t ward_log; /* What the rank that this one protects has received */

static bool answered;
static uint64_t answer;


static void check(ucs_status_t status, const char *call)
{
    if (status != UCS_OK) {
        errx(1, "process %d: %s: %s", self, call, ucs_status_string(status));
    }
}

/* Makes progress, or else sleeps until there is some to make. */
static void serve(int timeout_ms)
{
    struct pollfd event = {.events = POLLIN};

    if ((ucp_worker_progress(worker) == 0) &&
        (ucp_worker_arm(worker) == UCS_OK)) {
        CHECK(ucp_worker_get_efd(worker, &event.fd));
        poll(&event, 1, timeout_ms);
    }
}

static void on_sent(void *request, ucs_status_t status, void *copy)
{
    (void)status;
    free(copy);
    ucp_request_free(request);
}

/* Never waits, so a handler may call it. Failures reach on_failure(). */
static void post(ucp_ep_h ep, unsigned id, const void *message, size_t length)
{
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                  UCP_OP_ATTR_FIELD_USER_DATA |
                                                  UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags     = UCP_AM_SEND_FLAG_REPLY,
                                  .cb.send   = on_sent,
                                  .user_data = malloc(length)};

    if (params.user_data == NULL) {
        err(1, "malloc");
    }

    memcpy(params.user_data, message, length);
    if (!UCS_PTR_IS_PTR(ucp_am_send_nbx(ep, id, params.user_data, length, NULL,
                                        0, &params))) {
        free(params.user_data);
    }
} /* NOLINT(clang-analyzer-unix.Malloc): on_sent() frees it */

/* A repeated or early entry changes nothing, so any request may be repeated. */
static void log_append(log_t *log, const request_t *request)
{
    if ((request->index == log->length) && (log->length < STEPS)) {
        log->values[log->length++] = request->value;
    }
}

static uint64_t answer_to(const request_t *request)
{
    switch (request->question) {
    case ASK_PROTECTOR:
        return (request->index + 1) % RANKS;
    case TAKE_VALUE:
        log_append(&received, request);
        return safe;
    case LOG_APPEND:
        log_append(&ward_log, request);
        return ward_log.length;
    case LOG_LENGTH:
        return ward_log.length;
    default:
        return ward_log.values[request->index % STEPS];
    }
}

static ucs_status_t on_request(void *arg, const void *header,
                               size_t header_length, void *data, size_t length,
                               const ucp_am_recv_param_t *param)
{
    request_t request;
    uint64_t reply;

    (void)arg, (void)header_length, (void)data, (void)length;
    memcpy(&request, header, sizeof(request));
    reply = answer_to(&request);
    post(param->reply_ep, AM_REPLY, &reply, sizeof(reply));
    return UCS_OK;
}

static ucs_status_t on_reply(void *arg, const void *header,
                             size_t header_length, void *data, size_t length,
                             const ucp_am_recv_param_t *param)
{
    (void)arg, (void)header_length, (void)data, (void)length, (void)param;
    memcpy(&answer, header, sizeof(answer));
    answered = true;
    return UCS_OK;
}

static void on_failure(void *arg, ucp_ep_h ep, ucs_status_t status)
{
    peer_t *peer = arg;

    (void)ep;
    peer->failed = true;
    if (directory->finished < RANKS) {
        printf("rank %d: lost rank %d: %s\n", self, (int)(peer - peers),
               ucs_status_string(status));
    }
}

/* Waits for a life of that process that this one has not seen end. */
static void connect_to(int process)
{
    peer_t *peer           = &peers[process];
    ucp_ep_params_t params = {
            .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                          UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER,
            .address     = (void *)directory->process[process].address,
            .err_mode    = UCP_ERR_HANDLING_MODE_PEER,
            .err_handler = {on_failure, peer}};

    while (directory->process[process].life == peer->life) {
        serve(NAP_MS);
    }
    peer->life   = directory->process[process].life;
    peer->failed = false;
    CHECK(ucp_ep_create(worker, &params, &peer->ep));
}

static void disconnect(peer_t *peer)
{
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags        = UCP_EP_CLOSE_FLAG_FORCE};
    void *request              = ucp_ep_close_nbx(peer->ep, &params);

    if (UCS_PTR_IS_PTR(request)) {
        while (ucp_request_check_status(request) == UCS_INPROGRESS) {
            ucp_worker_progress(worker);
        }
        ucp_request_free(request);
    }
    peer->ep = NULL;
}

/* Asks until it has an answer, from the process or from its successor. */
static uint64_t ask(int process, question_t question, uint64_t index,
                    uint64_t value)
{
    request_t request = {question, index, value};
    peer_t *peer      = &peers[process];

    for (answered = false; !answered;) {
        if (peer->ep == NULL) {
            connect_to(process);
        }
        post(peer->ep, AM_REQUEST, &request, sizeof(request));
        while (!answered && !peer->failed) {
            serve(-1);
        }
        if (peer->failed) {
            disconnect(peer);
        }
    }
    return answer;
}

static void set_handler(unsigned id, ucp_am_recv_callback_t handler)
{
    ucp_am_handler_param_t params = {.field_mask =
                                             UCP_AM_HANDLER_PARAM_FIELD_ID |
                                             UCP_AM_HANDLER_PARAM_FIELD_CB,
                                     .id = id,
                                     .cb = handler};

    CHECK(ucp_worker_set_am_recv_handler(worker, &params));
}

static void start_ucp(void)
{
    ucp_params_t params               = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                         .features   = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    ucp_worker_params_t worker_params = {0};

    CHECK(ucp_init(&params, NULL, &context));
    CHECK(ucp_worker_create(context, &worker_params, &worker));
    set_handler(AM_REQUEST, on_request);
    set_handler(AM_REPLY, on_reply);
}

static void publish_address(void)
{
    ucp_address_t *address;
    size_t length;

    CHECK(ucp_worker_get_address(worker, &address, &length));
    CHECK((length <= MAX_ADDRESS) ? UCS_OK : UCS_ERR_BUFFER_TOO_SMALL);
    memcpy(directory->process[self].address, address, length);
    ucp_worker_release_address(worker, address);
    ++directory->process[self].life;
}

static uint64_t mix(uint64_t state, uint64_t value)
{
    return ((state ^ (state >> 29)) * 0x9e3779b97f4a7c15ull) + value + 1;
}

static uint64_t state_after(uint64_t steps)
{
    uint64_t state = self;

    for (uint64_t step = 0; step < steps; ++step) {
        state = mix(state, received.values[step]);
    }
    return state;
}

/* The same computation with no messages and no failure. */
static uint64_t undisturbed_result(void)
{
    uint64_t states[2][RANKS];

    for (int rank = 0; rank < RANKS; ++rank) {
        states[0][rank] = rank;
    }
    for (int step = 0; step < STEPS; ++step) {
        const uint64_t *old = states[step % 2];

        for (int rank = 0; rank < RANKS; ++rank) {
            states[(step + 1) % 2][rank] = mix(old[rank],
                                               old[(rank + RANKS - 1) % RANKS]);
        }
    }
    return states[STEPS % 2][self];
}

static void replay(int protector)
{
    safe = ask(protector, LOG_LENGTH, 0, 0);
    for (uint64_t step = 0; step < safe; ++step) {
        received.values[step] = ask(protector, LOG_READ, step, 0);
    }
    received.length = safe;
    printf("rank %d: replayed %d messages from rank %d\n", self, (int)safe,
           protector);
}

static void compute(int protector, bool doomed)
{
    uint64_t logged = safe, delivered = 0;

    while ((logged < STEPS) || (delivered < STEPS)) {
        if (doomed && (safe == STEPS / 2)) {
            raise(SIGKILL);
        } else if (logged < received.length) {
            /* A restarted protector answers 0, and gets the whole log again */
            logged = ask(protector, LOG_APPEND, logged,
                         received.values[logged]);
            safe   = (logged > safe) ? logged : safe;
        } else if ((delivered < STEPS) && (delivered <= safe)) {
            delivered = ask((self + 1) % RANKS, TAKE_VALUE, delivered,
                            state_after(delivered));
        } else {
            serve(-1);
        }
    }
}

static void run_rank(bool restarted)
{
    int protector = (int)ask(DAEMON, ASK_PROTECTOR, self, 0);

    if (restarted) {
        replay(protector);
    }
    publish_address();
    compute(protector, (self == VICTIM) && !restarted);
    if (state_after(STEPS) != undisturbed_result()) {
        errx(1, "rank %d: wrong result", self);
    }
    printf("rank %d: right result, protected by rank %d\n", self, protector);
    ++directory->finished;
}

static void run_process(bool restarted)
{
    char rank[16];

    /* An emulated torus places processes by their launcher's rank */
    snprintf(rank, sizeof(rank), "%d", self);
    setenv("PMI_RANK", rank, 1);
    start_ucp();
    if (self == DAEMON) {
        publish_address();
    } else {
        run_rank(restarted);
    }

    while (directory->finished < RANKS) {
        serve(NAP_MS);
    }
    for (int process = 0; process < PROCESSES; ++process) {
        if (peers[process].ep != NULL) {
            disconnect(&peers[process]);
        }
    }
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
}

static pid_t start_process(int process, bool restarted)
{
    pid_t pid = fork();

    if (pid < 0) {
        err(1, "fork");
    } else if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        self = process;
        run_process(restarted);
        exit(0);
    }
    return pid;
}

int main(void)
{
    pid_t victim = 0, pid;
    int status;

    setlinebuf(stdout);
    directory = mmap(NULL, sizeof(*directory), PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (directory == MAP_FAILED) {
        err(1, "mmap");
    }

    for (int process = 0; process < PROCESSES; ++process) {
        pid    = start_process(process, false);
        victim = (process == VICTIM) ? pid : victim;
    }
    while ((pid = wait(&status)) > 0) {
        if ((pid == victim) && WIFSIGNALED(status) &&
            (WTERMSIG(status) == SIGKILL)) {
            printf("rank %d was killed: restarting it\n", VICTIM);
            start_process(VICTIM, true);
        } else if (status != 0) {
            errx(1, "a process failed");
        }
    }
    return 0;
}
