/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "fixture.h"

#include <nic/emu/emu.h>
#include <ucs/debug/log_def.h>

#include <chrono>
#include <deque>
#include <dlfcn.h>
#include <mutex>
#include <poll.h>
#include <stdexcept>
#include <thread>

namespace {

using steady_clock = std::chrono::steady_clock;

/* Only a hang takes this long. */
constexpr auto PATIENCE = std::chrono::seconds(20);

std::mutex log_mutex;
std::deque<std::string> log_entries;

ucs_log_func_rc_t keep_log_entry(const char *, unsigned, const char *,
                                 ucs_log_level_t level,
                                 const ucs_log_component_config_t *,
                                 const char *format, va_list arguments)
{
    char text[1024];

    if (level > UCS_LOG_LEVEL_WARN) {
        return UCS_LOG_FUNC_RC_CONTINUE;
    }

    const std::lock_guard<std::mutex> guard(log_mutex);
    vsnprintf(text, sizeof(text), format, arguments);
    log_entries.emplace_back(text);
    return UCS_LOG_FUNC_RC_STOP;
}

uct_component_h load_component()
{
    uct_component_h *components, found = nullptr;
    uct_component_attr_t attr = {};
    unsigned count;

    if (dlopen(TORUS_MODULE, RTLD_LAZY) == nullptr) {
        throw std::runtime_error(dlerror());
    }

    require(uct_query_components(&components, &count));
    for (unsigned i = 0; i < count; ++i) {
        attr.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
        require(uct_component_query(components[i], &attr));
        if (std::string(attr.name) == "torus") {
            found = components[i];
        }
    }

    uct_release_component_list(components);
    require((found != nullptr) ? UCS_OK : UCS_ERR_NO_DEVICE);
    return found;
}

uct_component_h component()
{
    static uct_component_h loaded = load_component();

    return loaded;
}

/* Later versions of UCX want the prefix. */
void configure(void *config, const std::string &name, const std::string &value)
{
    if (uct_config_modify(config, name.c_str(), value.c_str()) != UCS_OK) {
        require(uct_config_modify(config, ("TORUS_" + name).c_str(),
                                  value.c_str()));
    }
}

uct_md_h open_md(const std::string &device)
{
    uct_md_config_t *config;
    uct_md_h md;

    require(uct_md_config_read(component(), nullptr, nullptr, &config));
    if (device != "local") {
        configure(config, "EMULATOR", emulator_path(device == "lossless"));
        configure(config, "NODE", "worker");
    }

    if (device == "plain") {
        configure(config, "NIC_IGNORE", "multipath,wakeup,gather");
    }

    require(uct_md_open(component(), "torus", config, &md));
    uct_config_release(config);
    return md;
}

ucs_status_t on_message(void *arg, void *data, size_t length, unsigned)
{
    uint64_t number = 0;

    memcpy(&number, data, std::min(length, sizeof(number)));
    static_cast<node *>(arg)->received.push_back(number);
    return UCS_OK;
}

ucs_status_t on_error(void *arg, uct_ep_h, ucs_status_t status)
{
    static_cast<node *>(arg)->errors.push_back(status);
    return UCS_OK;
}

} // namespace


const char *emulator_path(bool lossless)
{
    static torus_emu_t *made[2]     = {};
    torus_emu_t *&emu               = made[lossless];
    torus_emu_params_t params       = {};
    char error[TORUS_EMU_ERROR_MAX] = "";

    params.hardware = {lossless, lossless, lossless};
    if ((emu == nullptr) &&
        ((torus_shape_parse("2x2x2", &params.shape) != nullptr) ||
         (torus_emu_create(&params, &emu, error) != 0))) {
        throw std::runtime_error(error);
    }

    return torus_emu_path(emu);
}

bytes pattern(size_t length, unsigned seed)
{
    bytes result(length);

    for (size_t i = 0; i < length; ++i) {
        result[i] = (((i + seed) * 2654435761U) >> 13) | 1;
    }
    return result;
}

void require(ucs_status_t status)
{
    if (status != UCS_OK) {
        throw std::runtime_error(ucs_status_string(status));
    }
}

bool eventually(const std::function<bool()> &step)
{
    const auto deadline = steady_clock::now() + PATIENCE;

    while (!step()) {
        if (steady_clock::now() > deadline) {
            return false;
        }
        std::this_thread::yield();
    }
    return true;
}

void for_a_while(const std::function<void()> &step, int milliseconds)
{
    for (int i = 0; i < milliseconds; ++i) {
        step();
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

uct_iov_t iov_of(bytes &buffer)
{
    return {buffer.data(), buffer.size(), UCT_MEM_HANDLE_NULL, 0, 1};
}

ucs_status_t start_get(uct_ep_h ep, bytes &buffer, uint64_t remote_addr,
                       uct_rkey_t key, uct_completion_t *comp)
{
    const uct_iov_t iov = iov_of(buffer);

    /* The kernel could copy it at once, but not ahead of a write */
    require(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 0, remote_addr, key));
    return uct_ep_get_zcopy(ep, &iov, 1, remote_addr, key, comp);
}

node::node(const std::string &device, const node_options &options)
{
    try {
        require(ucs_async_context_create(options.async, &async));
        require(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker));
        md = open_md(device);
        open_iface(((device == "lossless") || (device == "plain")) ? "fabric"
                                                                   : device,
                   options);
    } catch (...) {
        close();
        throw;
    }

    require(uct_iface_query(iface, &attr));
    require(uct_iface_get_device_address(
            iface, reinterpret_cast<uct_device_addr_t *>(addr.device)));
    require(uct_iface_get_address(iface, reinterpret_cast<uct_iface_addr_t *>(
                                                 addr.iface)));
    require(uct_iface_set_am_handler(iface, AM_ID, on_message, this, 0));
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

void node::open_iface(const std::string &device, const node_options &options)
{
    uct_iface_params_t params = {};
    uct_iface_config_t *config;

    params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                        UCT_IFACE_PARAM_FIELD_DEVICE |
                        UCT_IFACE_PARAM_FIELD_RX_HEADROOM;
    params.open_mode            = UCT_IFACE_OPEN_MODE_DEVICE;
    params.mode.device.tl_name  = "torus";
    params.mode.device.dev_name = device.c_str();
    params.rx_headroom          = options.headroom;
    params.am_alignment         = options.alignment;
    params.am_align_offset      = options.align_offset;
    params.err_handler          = on_error;
    params.err_handler_arg      = this;
    if (options.alignment != 0) {
        params.field_mask |= UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT |
                             UCT_IFACE_PARAM_FIELD_AM_ALIGN_OFFSET;
    }

    if (options.handles_errors) {
        params.field_mask |= UCT_IFACE_PARAM_FIELD_ERR_HANDLER |
                             UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG;
    }

    require(uct_md_iface_config_read(md, "torus", nullptr, nullptr, &config));
    for (const auto &[name, value] : options.config) {
        configure(config, name, value);
    }

    const ucs_status_t status = uct_iface_open(md, worker, &params, config,
                                               &iface);
    uct_config_release(config);
    require(status);
}

void node::close()
{
    if (iface != nullptr) {
        uct_iface_close(iface); /* With its endpoints */
    }
    if (md != nullptr) {
        uct_md_close(md);
    }
    if (worker != nullptr) {
        uct_worker_destroy(worker);
    }
    if (async != nullptr) {
        ucs_async_context_destroy(async);
    }
}

node::~node()
{
    close();
}

uct_ep_h node::connect(const address &peer) const
{
    uct_ep_params_t params = {};
    uct_ep_h ep;

    params.field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR |
                        UCT_EP_PARAM_FIELD_IFACE_ADDR;
    params.iface    = iface;
    params.dev_addr = reinterpret_cast<const uct_device_addr_t *>(peer.device);
    params.iface_addr = reinterpret_cast<const uct_iface_addr_t *>(peer.iface);
    require(uct_ep_create(&params, &ep));
    return ep;
}

ucs_status_t node::retry(const std::function<ucs_status_t()> &operation) const
{
    ucs_status_t status;

    eventually([&] {
        status = operation();
        if (status == UCS_ERR_NO_RESOURCE) {
            progress();
        }
        return status != UCS_ERR_NO_RESOURCE;
    });
    return status;
}

ucs_status_t node::send(uct_ep_h ep, uint64_t number) const
{
    return retry(
            [&] { return uct_ep_am_short(ep, AM_ID, number, nullptr, 0); });
}

uint64_t node::fill(uct_ep_h ep)
{
    static const bytes payload(4000);
    uint64_t count = 0;

    /* Long ones fill it quickly, and short ones fill it up */
    for (const size_t length : {payload.size(), size_t(0)}) {
        while (uct_ep_am_short(ep, AM_ID, count, payload.data(), length) ==
               UCS_OK) {
            ++count;
        }
    }
    return count;
}

ucs_status_t node::flush(uct_ep_h ep) const
{
    completion flushed;

    return flushed.await(*this,
                         retry([&] { return uct_ep_flush(ep, 0, &flushed); }));
}

void node::arm() const
{
    ASSERT_TRUE(eventually([this] {
        return (uct_iface_event_arm(iface,
                                    UCT_EVENT_RECV | UCT_EVENT_SEND_COMP) ==
                UCS_OK) ||
               (progress(), false);
    }));
}

bool node::is_woken(int milliseconds) const
{
    pollfd entry = {-1, POLLIN, 0};

    require(uct_iface_event_fd_get(iface, &entry.fd));
    return poll(&entry, 1, milliseconds) == 1;
}

remote_key::remote_key(const packed_key &packed)
{
    require(uct_rkey_unpack(component(), &packed, &bundle));
}

remote_key::~remote_key()
{
    uct_rkey_release(component(), &bundle);
}

ucs_status_t remote_key::pointer(uint64_t remote_addr, void **pointer_p)
{
    return uct_rkey_ptr(component(), &bundle, remote_addr, pointer_p);
}

memory::memory(const node &owner, size_t length, kind how, unsigned rights)
    : size(length), md(owner.md)
{
    const uct_alloc_method_t method = UCT_ALLOC_METHOD_MD;
    uct_mem_alloc_params_t params   = {};

    if (how == ALLOCATED) {
        params.field_mask = UCT_MEM_ALLOC_PARAM_FIELD_FLAGS |
                            UCT_MEM_ALLOC_PARAM_FIELD_MDS;
        params.flags     = rights;
        params.mds.mds   = &md;
        params.mds.count = 1;
        require(uct_mem_alloc(length, &method, 1, &params, &allocation));
        data = static_cast<uint8_t *>(allocation.address);
    } else {
        storage.resize(length);
        data = storage.data();
        require(uct_md_mem_reg(md, data, length, rights, &memh));
    }

    require(uct_md_mkey_pack(md, (how == ALLOCATED) ? allocation.memh : memh,
                             &packed));
}

void memory::deregister()
{
    EXPECT_OK(uct_md_mem_dereg(md, memh));
    memh = nullptr;
}

memory::~memory()
{
    if (allocation.address != nullptr) {
        uct_mem_free(&allocation);
    } else if (memh != nullptr) {
        deregister();
    }
}

ucs_status_t completion::await(const node &initiator, ucs_status_t started)
{
    if (started != UCS_INPROGRESS) {
        return started;
    }

    return eventually([&] { return initiator.progress(), count == 0; })
                   ? status
                   : UCS_ERR_TIMED_OUT;
}

request::request(std::function<ucs_status_t()> operation)
    : uct_pending_req_t(), run(std::move(operation))
{
    func = [](uct_pending_req_t *self) {
        auto *pending             = static_cast<request *>(self);
        const ucs_status_t status = pending->run();

        if (status == UCS_ERR_NO_RESOURCE) {
            return status;
        }

        pending->done = true;
        return UCS_OK;
    };
}

void uct_fixture::SetUp()
{
    component();
    /* Before any fork, so that children join the same */
    emulator_path(GetParam() == "lossless");
    ucs_log_push_handler(keep_log_entry);
}

void uct_fixture::TearDown()
{
    ucs_log_pop_handler();
    EXPECT_EQ(std::deque<std::string>(), log_entries);
    log_entries.clear();
}

testing::AssertionResult uct_fixture::logged(const std::string &text)
{
    const std::lock_guard<std::mutex> guard(log_mutex);

    if (log_entries.empty()) {
        return testing::AssertionFailure() << "nothing was logged";
    }

    const std::string entry = log_entries.front();
    log_entries.pop_front();
    return testing::AssertionResult(entry.find(text) != std::string::npos)
           << entry;
}

void uct_pair::SetUp()
{
    uct_fixture::SetUp();
    a  = std::make_unique<node>(GetParam());
    b  = std::make_unique<node>(GetParam());
    ep = a->connect(b->addr);
}

void uct_pair::TearDown()
{
    a.reset();
    b.reset();
    uct_fixture::TearDown();
}

bool uct_pair::progress_until(const std::function<bool()> &condition)
{
    return eventually([&] {
        a->progress();
        if (b != nullptr) {
            b->progress();
        }
        return condition();
    });
}
