#include "ingest/formats/launch_writer.h"

#include "gpu/kernel_names.h"
#include "shard/shard_schema.h"

namespace purlin {
namespace {

int64_t Product(int64_t x, int64_t y, int64_t z) { return MultiplySizes(MultiplySizes(x, y), z); }

TableWriter& AddLaunchTable(ShardWriter& shard) {
  // clang-format off
  return shard.AddTable(schema::kLaunches, {
      {schema::kKernel, ColumnType::kText}, {schema::kDispatch}, {schema::kStart}, {schema::kEnd},
      {schema::kGpu}, {schema::kQueue}, {schema::kStream}, {schema::kThread},
      {schema::kCorrelation}, {schema::kKernelId},
      {schema::kGrid}, {schema::kGridX}, {schema::kGridY}, {schema::kGridZ},
      {schema::kWorkgroup}, {schema::kWorkgroupX}, {schema::kWorkgroupY}, {schema::kWorkgroupZ},
      {schema::kLds}, {schema::kScratch}, {schema::kVgprs}, {schema::kAccumVgprs}, {schema::kSgprs}});
  // clang-format on
}

}  // namespace

LaunchWriter::LaunchWriter(ShardWriter& shard) : shard_(shard), table_(AddLaunchTable(shard)) {}

int64_t LaunchWriter::InternKernel(std::string_view name) {
  return shard_.Intern(WithoutDescriptorSuffix(name));
}

void LaunchWriter::Add(LaunchRecord launch) {
  LaunchRecord& l = launch;
  if (l.grid == kNullInt) l.grid = Product(l.grid_x, l.grid_y, l.grid_z);
  if (l.workgroup == kNullInt) l.workgroup = Product(l.workgroup_x, l.workgroup_y, l.workgroup_z);
  table_.AddRow({l.kernel, l.dispatch, l.start,       l.end,         l.gpu,         l.queue,
                 l.stream, l.thread,   l.correlation, l.kernel_id,   l.grid,        l.grid_x,
                 l.grid_y, l.grid_z,   l.workgroup,   l.workgroup_x, l.workgroup_y, l.workgroup_z,
                 l.lds,    l.scratch,  l.vgprs,       l.accum_vgprs, l.sgprs});
}

}  // namespace purlin
