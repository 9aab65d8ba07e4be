/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Peers that die, leave, stop or fork. */

#include "fixture.h"

#include <csignal>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const pid_t first_process = getpid();

/* The child of a fork lacks the threads that would free what it inherits. */
// NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer chose the name
extern "C" int __lsan_is_turned_off()
{
    return getpid() != first_process;
}

namespace {

constexpr size_t WINDOW = 8 << 20;

/* A process with a node and a window, which runs a script and exits. Start it
 * before any other node: UCS's thread does not survive a fork. */
class process {
public:
    using script = std::function<void(std::unique_ptr<node> &, process &)>;

    process(const std::string &device, const script &run,
            node_options options = {})
    {
        int ends[2];

        require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) ? UCS_ERR_IO_ERROR
                                                             : UCS_OK);
        fflush(nullptr);
        pid  = fork();
        line = ends[pid == 0];
        close(ends[pid != 0]);
        if (pid != 0) {
            hear(&card, sizeof(card));
            return;
        }

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        options.async = UCS_ASYNC_MODE_POLL;
        auto self     = std::make_unique<node>(device, options);
        const memory window(*self, WINDOW);

        card = {self->addr, window.packed};
        tell(&card, sizeof(card));
        run(self, *this);
        _exit(0);
    }

    process(const process &) = delete;

    ~process()
    {
        if (pid > 0) {
            kill(pid, SIGKILL);
            wait();
        }
        close(line);
    }

    int wait()
    {
        int status = -1;

        waitpid(pid, &status, 0);
        pid = -1;
        return status;
    }

    void stop() const
    {
        kill(pid, SIGSTOP);
        waitpid(pid, nullptr, WUNTRACED);
    }

    /* Either side may tell the other something, and wait to hear it. */
    void tell(const void *data = "", size_t length = 1) const
    {
        EXPECT_EQ(ssize_t(length), write(line, data, length));
    }

    void hear(void *data = nullptr, size_t length = 0) const
    {
        EXPECT_EQ(ssize_t(length), recv(line, data, length, 0));
    }

    struct {
        address addr;
        packed_key key;
    } card = {};
    pid_t pid;

private:
    int line;
};

void sleep_for_ever(std::unique_ptr<node> &, process &)
{
    for (;;) {
        pause();
    }
}

class peers : public uct_fixture {
protected:
    static bool fails(node &self)
    {
        return eventually(
                [&] { return self.progress(), !self.errors.empty(); });
    }

    /* Gets a word, so that each side knows the other. */
    static uct_ep_h meet(const node &self, const process &peer)
    {
        const remote_key key(peer.card.key);
        uct_ep_h ep = self.connect(peer.card.addr);
        uint64_t word;

        EXPECT_OK(uct_ep_get_short(ep, &word, 8, peer.card.key.address, key));
        return ep;
    }

    /* The peer sends two messages to the address that it is told. */
    static void send_two(const node &self, const process &parent)
    {
        address addr;

        parent.hear(&addr, sizeof(addr));
        uct_ep_h ep = self.connect(addr);
        self.send(ep, 1);
        self.send(ep, 2);
    }

    static void expect_orderly_end(process &peer)
    {
        node self(GetParam());
        uct_ep_h ep = meet(self, peer);

        peer.tell(&self.addr, sizeof(self.addr));
        EXPECT_EQ(0, peer.wait());
        ASSERT_TRUE(eventually(
                [&] { return self.progress(), self.received.size() == 2; }));
        for_a_while([&] { self.progress(); }, 300);
        EXPECT_OK(self.flush(ep));
        EXPECT_TRUE(self.errors.empty());

        /* Until it is used again */
        self.send(ep, 3);
        EXPECT_TRUE(fails(self));
    }
};

TEST_P(peers, death_ends_what_is_under_way)
{
    process peer(GetParam(), sleep_for_ever);
    node self(GetParam());
    const remote_key key(peer.card.key);
    uct_ep_h ep = meet(self, peer);
    bytes data(WINDOW);
    completion got;

    peer.stop();
    const ucs_status_t started = start_get(ep, data, peer.card.key.address, key,
                                           &got);
    kill(peer.pid, SIGKILL);
    EXPECT_EQ(UCS_ERR_CONNECTION_RESET, got.await(self, started));
    ASSERT_TRUE(fails(self));
    EXPECT_EQ(UCS_ERR_CONNECTION_RESET, self.send(ep, 1));
    for_a_while([&] { self.progress(); }, 10);
    EXPECT_EQ(std::vector{UCS_ERR_CONNECTION_RESET}, self.errors);
}

TEST_P(peers, death_ends_a_full_window_and_all_behind_it)
{
    process peer(GetParam(), sleep_for_ever);
    node self(GetParam());
    const remote_key key(peer.card.key);
    uct_ep_h ep = meet(self, peer);
    completion flushed;
    request pending([ep] { return uct_ep_am_short(ep, AM_ID, 0, nullptr, 0); });
    unsigned purged = 0;

    peer.stop();
    ASSERT_OK(uct_ep_put_short(ep, "", 1, peer.card.key.address, key));
    const ucs_status_t started = uct_ep_flush(ep, 0, &flushed);
    node::fill(ep);
    ASSERT_OK(uct_ep_pending_add(ep, &pending, 0));

    kill(peer.pid, SIGKILL);
    EXPECT_EQ(UCS_ERR_CONNECTION_RESET, flushed.await(self, started));
    ASSERT_TRUE(fails(self));
    uct_ep_pending_purge(
            ep,
            [](uct_pending_req_t *, void *arg) {
                ++*static_cast<unsigned *>(arg);
            },
            &purged);
    EXPECT_EQ(1U, purged + (pending.done ? 1 : 0));
    EXPECT_EQ(UCS_ERR_CONNECTION_RESET,
              uct_ep_am_short(ep, AM_ID, 0, nullptr, 0));
}

TEST_P(peers, death_wakes_an_idle_sleeper)
{
    process peer(GetParam(), sleep_for_ever);
    node self(GetParam());

    meet(self, peer);
    self.arm();
    kill(peer.pid, SIGKILL);
    while (self.errors.empty()) {
        ASSERT_TRUE(self.is_woken(20000));
        self.progress();
        self.arm();
    }
}

TEST_P(peers, check_finds_a_dead_stranger)
{
    process peer(GetParam(), sleep_for_ever);
    node self(GetParam());
    uct_ep_h ep = self.connect(peer.card.addr);

    kill(peer.pid, SIGKILL);
    peer.wait();
    EXPECT_OK(uct_ep_check(ep, 0, nullptr));
    EXPECT_TRUE(fails(self));
}

TEST_P(peers, wrong_token_fails_the_sender)
{
    node self(GetParam());
    const node other(GetParam());
    address spoiled = other.addr;

    spoiled.iface[0] ^= 1;
    ASSERT_OK(self.send(self.connect(spoiled), 1));
    EXPECT_TRUE(fails(self));
    for_a_while([&] { other.progress(); }, 10);
    EXPECT_TRUE(other.received.empty());
}

TEST_P(peers, stopped_peer_is_not_dead)
{
    const process peer(GetParam(), sleep_for_ever);
    node_options options;
    options.config = {{"TIMEOUT", "200ms"}};
    node self(GetParam(), options);
    const remote_key key(peer.card.key);
    uct_ep_h ep = meet(self, peer);

    peer.stop();
    ASSERT_OK(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1,
                                   peer.card.key.address, key));
    for_a_while([&] { self.progress(); }, 600);
    kill(peer.pid, SIGCONT);
    EXPECT_OK(self.flush(ep));
    EXPECT_TRUE(self.errors.empty());
}

TEST_P(peers, closing_is_no_failure)
{
    process peer(GetParam(), [](auto &self, process &parent) {
        send_two(*self, parent);
        self.reset();
    });

    expect_orderly_end(peer);
}

TEST_P(peers, exit_without_closing_is_no_failure)
{
    process peer(GetParam(), [](auto &self, process &parent) {
        send_two(*self, parent);
        exit(0);
    });

    expect_orderly_end(peer);
}

TEST_P(peers, unhandled_death_ends_the_process)
{
    node_options options;
    options.handles_errors = false;

    const process victim(GetParam(), sleep_for_ever);
    process witness(
            GetParam(),
            [&](auto &self, process &parent) {
                meet(*self, victim);
                parent.tell();
                fails(*self);
            },
            options);

    witness.hear();
    kill(victim.pid, SIGKILL);
    EXPECT_EQ(W_EXITCODE(EXIT_FAILURE, 0), witness.wait());
}

TEST_P(peers, child_does_not_keep_its_parent_alive)
{
    process peer(GetParam(), [](auto &self, process &parent) {
        if (fork() == 0) {
            parent.tell();
            parent.hear(); /* Until the test ends */
            _exit(0);
        }
        sleep_for_ever(self, parent);
    });
    node self(GetParam());

    peer.hear();
    meet(self, peer);
    kill(peer.pid, SIGKILL);
    EXPECT_TRUE(fails(self));
}

TEST_P(peers, child_says_no_goodbye_for_its_parent)
{
    const process peer(GetParam(), [](auto &self, process &parent) {
        parent.hear();
        for (const bool closes : {true, false}) {
            if (fork() == 0) {
                if (closes) {
                    self.reset();
                }
                exit(0);
            }
            wait(nullptr);
        }
        parent.tell();
        sleep_for_ever(self, parent);
    });
    node self(GetParam());

    meet(self, peer);
    peer.tell();
    peer.hear();
    meet(self, peer);
    for_a_while([&] { self.progress(); });
    EXPECT_TRUE(self.errors.empty());
}

ON_BOTH_DEVICES(peers);

using other_user = peers;

/* Even with the address, and the key of memory that our own user could map. */
TEST_P(other_user, can_neither_attach_nor_send)
{
    constexpr uid_t NOBODY = 65534;

    if (geteuid() != 0) {
        GTEST_SKIP() << "needs root, to be another user";
    }

    process stranger(GetParam(), [](auto &self, process &parent) {
        void *pointer;

        parent.hear(&parent.card, sizeof(parent.card));
        ASSERT_EQ(0, setuid(NOBODY));

        remote_key key(parent.card.key);
        const uint64_t word = parent.card.key.address;
        uct_ep_h ep         = self->connect(parent.card.addr);

        EXPECT_EQ(UCS_ERR_UNREACHABLE, key.pointer(word, &pointer));
        self->retry([&] { return uct_ep_put_short(ep, "x", 1, word, key); });
        self->send(ep, 1);
        EXPECT_TRUE(fails(*self));
        _exit(HasFailure() ? 1 : 0);
    });
    node self(GetParam());
    const memory window(self, 4096, memory::ALLOCATED);

    stranger.card = {self.addr, window.packed};
    stranger.tell(&stranger.card, sizeof(stranger.card));
    EXPECT_EQ(0, stranger.wait());
    for_a_while([&] { self.progress(); });
    EXPECT_TRUE(self.received.empty());
    EXPECT_EQ(0U, window.word());
}

INSTANTIATE_TEST_SUITE_P(, other_user, testing::Values("local"));

} // namespace
