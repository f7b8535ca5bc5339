#include "tests/profiles/families.h"

#include <array>

namespace rdmarpc::profiles {
namespace {

constexpr unsigned kType1 = IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW;
constexpr unsigned kType2 = kType1 | IBV_DEVICE_MEM_WINDOW_TYPE_2B;

// Each fact names its source. "Firmware" marks a limit that the driver only passes on, for which
// this is a typical value.
constexpr std::array kFamilies{
    Family{.name = "mlx5",
           .vendor = 0x02c9,    // Firmware.
           .flags = kType2,     // mlx5_ib_query_device
           .max_qp_wr = 8192,   // mlx5_ib_calc_max_qp_wr
           .max_cqe = 4194303,  // Firmware, as are the depths.
           .max_ird = 16,
           .max_ord = 16,
           .max_inline = 316,          // mlx5_calc_send_wqe, with entries of up to 512 bytes
           .allocates_windows = true,  // mlx5_alloc_mw
           // set_umr_control_seg has the adapter check the window's queue pair, which
           // set_umr_mkey_seg clears. This assumes that a remote invalidation clears it too.
           .invalidates_once = true,
           .has_mlx5_queues = true},  // mlx5_calc_wq_size
    Family{.name = "irdma-roce",
           .vendor = 0x8086,  // irdma_query_device, as are the flags
           .flags = kType1,
           .max_qp_wr = 4063,  // irdma_sc_dev_init, as are max_cqe and max_inline
           .max_cqe = 1048574,
           .max_ird = 127,  // icrdma_init_hw
           .max_ord = 255,
           .max_inline = 101,
           .allocates_windows = true},  // irdma_ualloc_mw
    Family{.name = "bnxt_re",
           .vendor = 0x14e4,  // bnxt_re_query_device, as are the flags
           .flags = kType2,
           .max_qp_wr = 65406,  // Firmware, as is max_cqe.
           .max_cqe = 1048575,
           .max_ird = 126,  // bnxt_qplib_get_dev_attr
           .max_ord = 126,
           .max_inline = 96,  // bnxt_re_get_sq_slots, with entries of a fixed size
           // bnxt_re_post_send before rdma-core's commit 6045fdfe8, as in Debian 12
           .sends_invalidate = false,
           // bnxt_re_required_slots leaves no room, which commit 8fbdb73f9 calls a format error.
           .needs_scatter_entry = true},
    Family{.name = "irdma-iwarp",
           .vendor = 0x8086,  // All but the depths as for irdma-roce.
           // irdma_negotiate_mpa_v2_ird_ord, irdma_accept, irdma_send_cm_event
           .depths = Depths::kDictated,
           .flags = kType1,
           .max_qp_wr = 4063,
           .max_cqe = 1048574,
           .max_ird = 127,
           .max_ord = 255,
           .max_inline = 101,
           .allocates_windows = true},
    Family{.name = "cxgb4",
           .vendor = 0x1425,           // c4iw_query_device, as are the flags and the depths' limits
           .depths = Depths::kAgreed,  // c4iw_accept_cr, connect_reply_upcall, established_upcall
           .flags = kType1,
           .max_qp_wr = 8190,  // c4iw_alloc, as is max_cqe
           .max_cqe = 65518,
           .max_ird = 32,
           .max_ord = 32,
           .max_inline = 280},  // c4iw_create_qp
    Family{.name = "erdma",
           .vendor = 0x1ded,             // erdma_query_device, as are the limits
           .depths = Depths::kUnspoken,  // erdma_accept, erdma_cm_upcall
           .max_qp_wr = 8192,
           .max_cqe = 1048576,  // Firmware.
           .max_ird = 128,
           .max_ord = 128,
           .max_inline = 96},  // erdma_qp_validate_cap
    Family{.name = "qedr",
           .vendor = 0x1077,            // qed_rdma_init_devinfo, as are the queues' limits
           .depths = Depths::kSwapped,  // qed_iwarp_accept, qedr_iw_issue_event
           .max_qp_wr = 32767,
           .max_cqe = 0x7fff'fffe,
           .max_ird = 32,  // qed_iwarp_init_devinfo
           .max_ord = 32,
           .max_inline = 256},
};

}  // namespace

std::span<const Family> families() { return kFamilies; }

}  // namespace rdmarpc::profiles
