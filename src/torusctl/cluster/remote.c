/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "remote.h"

#include "wait.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Many hosts cannot share the terminal to ask for passwords. */
#define TORUSCTL_REMOTE_SSH "ssh -o BatchMode=yes -o ConnectTimeout=15"

/* A slow login, and the longest that a command waits or samples. */
#define TORUSCTL_REMOTE_PATIENCE_MS 120000

#define TORUSCTL_REMOTE_MAX_ERROR 1024


/* The launcher is the user's own shell text. Returns 0 or an errno. */
static int torusctl_remote_spawn(torusctl_remote_t *remote,
                                 const torusctl_options_t *options,
                                 const char *words, int channel)
{
    const char *launcher = options->launcher ?: getenv("TORUS_LAUNCHER");
    const char *argv[]   = {"sh", "-c", NULL, "sh", remote->host, words, NULL};
    posix_spawn_file_actions_t actions;
    json_t *script;
    int error;

    script  = json_sprintf("set -f; exec %s \"$1\" %s " TORUS_BINDIR
                           "/torusctl $2",
                          (launcher && *launcher) ? launcher
                                                   : TORUSCTL_REMOTE_SSH,
                          options->sudo ? "sudo -n" : "");
    argv[2] = json_string_value(script);

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, remote->errors, STDERR_FILENO);
    error = posix_spawn(&remote->pid, "/bin/sh", &actions, NULL, (char **)argv,
                        environ);
    posix_spawn_file_actions_destroy(&actions);
    json_decref(script);
    return error;
}

void torusctl_remote_start(torusctl_remote_t *remote,
                           const torusctl_options_t *options, unsigned host,
                           const char *words)
{
    int ends[2], error;

    *remote = (torusctl_remote_t){.host   = options->hosts[host],
                                  .errors = memfd_create("stderr", MFD_CLOEXEC),
                                  .deadline_ms = torusctl_now_ms() +
                                                 TORUSCTL_REMOTE_PATIENCE_MS};
    if ((remote->errors < 0) ||
        (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)) {
        exit(torusctl_error("cannot start the launcher: %m"));
    }

    error           = torusctl_remote_spawn(remote, options, words, ends[1]);
    remote->channel = fdopen(ends[0], "r");
    close(ends[1]);
    if ((error != 0) || (remote->channel == NULL)) {
        exit(torusctl_error("cannot start the launcher: %s", strerror(error)));
    }
}

void torusctl_remote_write(torusctl_remote_t *remote, const char *input)
{
    send(fileno(remote->channel), input, strlen(input), MSG_NOSIGNAL);
}

json_t *torusctl_remote_read(torusctl_remote_t *remote)
{
    struct timeval timeout = {
            .tv_sec = 1 + (torusctl_ms_until(remote->deadline_ms) / 1000)};
    json_t *report = NULL;
    char *line     = NULL;
    size_t size    = 0;

    setsockopt(fileno(remote->channel), SOL_SOCKET, SO_RCVTIMEO, &timeout,
               sizeof(timeout));

    /* Other lines are what a login script prints. */
    while ((report == NULL) && !ferror(remote->channel) &&
           (getline(&line, &size, remote->channel) > 0)) {
        report = (line[0] == '{') ? json_loads(line, 0, NULL) : NULL;
    }

    free(line);
    return report;
}

static void torusctl_remote_explain(const torusctl_remote_t *remote, int status)
{
    char said[TORUSCTL_REMOTE_MAX_ERROR] = "";
    ssize_t length = pread(remote->errors, said, sizeof(said) - 1, 0);

    while ((length > 0) && strchr("\r\n", said[length - 1])) {
        said[--length] = '\0';
    }

    if (length > 0) {
        torusctl_error("%s: %s", remote->host, said);
    } else if (WIFEXITED(status)) {
        torusctl_error("%s: the launcher exited with %d, and no report",
                       remote->host, WEXITSTATUS(status));
    } else {
        torusctl_error("%s: no answer", remote->host);
    }
}

json_t *torusctl_remote_finish(torusctl_remote_t *remote)
{
    json_t *report;
    int status = 0;

    shutdown(fileno(remote->channel), SHUT_WR);
    report = torusctl_remote_read(remote);
    if (torusctl_ms_until(remote->deadline_ms) == 0) {
        kill(remote->pid, SIGKILL);
    }

    waitpid(remote->pid, &status, 0);
    if (report == NULL) {
        torusctl_remote_explain(remote, status);
    }

    fclose(remote->channel);
    close(remote->errors);
    return report;
}

json_t *torusctl_remotes_finish(torusctl_remote_t *remotes, unsigned count,
                                unsigned *failed_p)
{
    json_t *reports = json_array();
    json_t *report;
    unsigned i;

    for (i = 0; i < count; ++i) {
        shutdown(fileno(remotes[i].channel), SHUT_WR);
    }

    *failed_p = 0;
    for (i = 0; i < count; ++i) {
        torusctl_progress("Waiting for %s (%u of %u)", remotes[i].host, i + 1,
                          count);
        report = torusctl_remote_finish(&remotes[i]);
        *failed_p += report == NULL;
        json_array_append_new(reports, report ?: json_null());
    }

    torusctl_progress_end();
    return reports;
}

json_t *torusctl_remotes_ask(const torusctl_options_t *options,
                             const char *words, unsigned *failed_p)
{
    torusctl_remote_t remotes[TORUSCTL_MAX_HOSTS];
    unsigned i;

    for (i = 0; i < options->host_count; ++i) {
        torusctl_remote_start(&remotes[i], options, i, words);
    }

    return torusctl_remotes_finish(remotes, i, failed_p);
}
