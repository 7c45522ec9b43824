// `Peer <workload> [scale]` prints one value, in nanoseconds or bytes.
// The shapes are documented in benches/suite/src/workloads.

const int Unsupported = 3;

double scale = 1;
if (args.Length is < 1 or > 2 || (args.Length == 2 && !double.TryParse(args[1], out scale)) || scale <= 0)
{
    Console.Error.WriteLine("usage: Peer <workload> [scale]");
    return 2;
}

Measure.Scale = scale;

double? value = args[0] switch
{
    "alloc" => Workloads.Alloc(0),
    "alloc_1m_live" => Workloads.Alloc(Measure.Scaled(Workloads.Rows)),
    "binary_trees" => Workloads.BinaryTrees(),
    "full_gc" => Workloads.FullGc(),
    "worst_frame" => Workloads.WorstFrame(),
    "scatter" => Workloads.Scatter(),
    "object_bytes" => Workloads.ObjectBytes(),
    "minor" => Workloads.Minor(0),
    "minor_1m_entries" => Workloads.Minor(Measure.Scaled(Workloads.Million)),
    "multicast" => Workloads.Multicast(),
    _ => null,
};
if (value is null)
{
    Console.Error.WriteLine($"no workload {args[0]} for subject dotnet");
    return Unsupported;
}
Console.WriteLine(value);
return 0;
