// An accelerator with its memory and a host that reads and writes its registers, under the rules on single cycles.
#pragma once

#include "Vtop___024root.h"
#include "memory.h"

class System : public Clocked {
  public:
    Memory memory;
    // From the edge that takes a write of `start` to the first that sees `irq`.
    bool running = false;
    uint64_t cycles = 0;
    // Each change of the `ttl` pins: the cycles so far, and the new value.
    std::vector<uint64_t> edges;
    // The same for a bit for each unit that is at work.
    std::vector<uint64_t> activity;

    void tick() {
        memory.drive(top, now);
        settle();
        cycles += running;
#if HAS_TTL
        // The last job's value stands until the start has taken effect.
        if (running && cycles > 1 && top.ttl != (edges.empty() ? 0 : edges.back()))
            edges.insert(edges.end(), {cycles, top.ttl});
#endif
        uint64_t busy = BUSY_UNITS;
        if (busy != (activity.empty() ? 0 : activity.back())) activity.insert(activity.end(), {cycles, busy});
        if (top.irq) running = false;
        check_rules();
        memory.sample(top, now);

        bool address = top.s_axil_awvalid && top.s_axil_awready, data = top.s_axil_wvalid && top.s_axil_wready;
        bool asks = top.s_axil_arvalid && top.s_axil_arready;
        if (top.s_axil_bvalid || top.s_axil_rvalid) {
            awaited = NOTHING;
            response = top.s_axil_bvalid ? top.s_axil_bresp : top.s_axil_rresp;
            word = top.s_axil_rdata;
        }
        edge();
        if (address) top.s_axil_awvalid = 0;
        if (data) top.s_axil_wvalid = 0;
        if (asks) top.s_axil_arvalid = 0;
        bool starts = top.s_axil_awaddr == CONTROL_OFFSET && top.s_axil_wdata & START_FLAG;
        if ((address || data) && !top.s_axil_awvalid && !top.s_axil_wvalid && starts && !running) {
            running = true;
            cycles = 0;
            edges.clear();
            activity.clear();
        }
    }

    void write(uint32_t offset, uint32_t value) {
        top.s_axil_awaddr = offset;
        top.s_axil_wdata = value;
        top.s_axil_wstrb = 0xF;
        top.s_axil_awvalid = top.s_axil_wvalid = 1;
        complete(WRITE, offset);
    }

    uint32_t read(uint32_t offset) {
        top.s_axil_araddr = offset;
        top.s_axil_arvalid = 1;
        complete(READ, offset);
        return word;
    }

  private:
    enum Access { NOTHING, WRITE, READ } awaited = NOTHING;
    uint32_t response = 0, word = 0;
    Steady ar{"m_axi_ar"}, aw{"m_axi_aw"}, w{"m_axi_w"};

    void complete(Access access, uint32_t offset) {
        top.s_axil_bready = top.s_axil_rready = 1;
        for (awaited = access; awaited != NOTHING;) tick();
        if (!response) return;
        char text[64];
        std::snprintf(text, sizeof text, "the access to the register at %#x was refused", offset);
        throw Fault{text};
    }

    void check_rules() {
        ar.check(top.m_axi_arvalid, top.m_axi_arready, top.m_axi_arid, top.m_axi_araddr, top.m_axi_arlen,
                 top.m_axi_arsize, top.m_axi_arburst, top.m_axi_arlock, top.m_axi_arcache, top.m_axi_arprot,
                 top.m_axi_arqos);
        aw.check(top.m_axi_awvalid, top.m_axi_awready, top.m_axi_awid, top.m_axi_awaddr, top.m_axi_awlen,
                 top.m_axi_awsize, top.m_axi_awburst, top.m_axi_awlock, top.m_axi_awcache, top.m_axi_awprot,
                 top.m_axi_awqos);
        w.check(top.m_axi_wvalid, top.m_axi_wready, top.m_axi_wdata, top.m_axi_wstrb, top.m_axi_wlast);
        if (top.s_axil_bvalid && (awaited != WRITE || top.s_axil_awvalid || top.s_axil_wvalid))
            throw Fault{"s_axil_bvalid is high with no request to answer"};
        if (top.s_axil_rvalid && (awaited != READ || top.s_axil_arvalid))
            throw Fault{"s_axil_rvalid is high with no request to answer"};
        if (running) return;
        const std::pair<const char*, bool> offers[] = {{"aw", top.m_axi_awvalid}, {"w", top.m_axi_wvalid},
                                                       {"b", top.m_axi_bvalid},   {"ar", top.m_axi_arvalid},
                                                       {"r", top.m_axi_rvalid}};
        for (auto [name, valid] : offers)
            if (valid)
                throw Fault{std::string("m_axi_") + name + "valid is high outside a job: before its start, or after its irq"};
    }
};
