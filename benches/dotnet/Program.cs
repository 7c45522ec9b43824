// `Peer <workload> [scale]` prints one value, in nanoseconds or bytes, with the default workstation GC.
// The shapes are documented in benches/suite/src/workloads.

const int Unsupported = 3;

int scale = 1;
if (args.Length is < 1 or > 2 || (args.Length == 2 && !int.TryParse(args[1], out scale)) || scale < 1)
{
    Console.Error.WriteLine("usage: Peer <workload> [scale]");
    return 2;
}

double? value = args[0] switch
{
    "alloc" => Workloads.Alloc(0, scale),
    "alloc_1m_live" => Workloads.Alloc(Workloads.Rows * scale, scale),
    "binary_trees" => Workloads.BinaryTrees(scale),
    "full_gc" => Workloads.FullGc(scale),
    "worst_frame" => Workloads.WorstFrame(scale),
    "object_bytes" => Workloads.ObjectBytes(scale),
    "minor" => Workloads.Minor(0, scale),
    "minor_1m_entries" => Workloads.Minor(Workloads.Million * scale, scale),
    "multicast" => Workloads.Multicast(scale),
    _ => null,
};
if (value is null)
{
    Console.Error.WriteLine($"no workload {args[0]} for subject dotnet");
    return Unsupported;
}
Console.WriteLine(value);
return 0;
