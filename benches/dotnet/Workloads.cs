using System.Runtime.CompilerServices;
using static Measure;

sealed class Payload(long n)
{
    public readonly long First = n, Second = n;
}

sealed class Node(Node? left, Node? right)
{
    public static Node Tree(int n)
    {
        Node? left = n > 1 ? Tree(n / 2) : null;
        Node? right = n > 2 ? Tree((n - 1) / 2) : null;
        return new Node(left, right);
    }

    public int Size() => 1 + (left?.Size() ?? 0) + (right?.Size() ?? 0);
}

sealed class Widget
{
    public Payload Value = new(0);
}

sealed class Listener
{
    public long Heard;

    public void Hear(long amount) => Heard += amount;
}

static class Workloads
{
    public const int Rows = 1_000, Million = 1_000_000;
    const int Row = 1_000, Scope = 10_000, Writes = 1_000;

    // KeepAlive stands in for black_box: no call and no write barrier. Alloc checks that it is enough.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Churn(int n)
    {
        long sum = 0;
        for (int i = 0; i < n; i++)
        {
            var payload = new Payload(i);
            GC.KeepAlive(payload);
            sum += payload.First;
        }
        return sum;
    }

    static void Fill(Payload[] row, int stamp)
    {
        for (int i = 0; i < row.Length; i++) row[i] = new Payload(stamp);
    }

    // Each collection promotes by one generation.
    static void Tenure()
    {
        for (int i = 0; i < GC.MaxGeneration; i++) GC.Collect();
    }

    static Payload[][] WithRows(int count)
    {
        var rows = new Payload[count][];
        for (int i = 0; i < count; i++) Fill(rows[i] = new Payload[Row], 0);
        Tenure();
        return rows;
    }

    static long SumRows(Payload[][] rows) => rows.Sum(row => row.Sum(slot => slot.First));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int TemporaryTree(int n) => Node.Tree(n).Size();

    public static double Alloc(int liveRows)
    {
        const int Scopes = 500;
        int n = Scaled(Scope);
        var rows = WithRows(liveRows);
        double time = Median(() => Nanos(() =>
        {
            for (int i = 0; i < Scopes; i++) Check(Churn(n) == SumBelow(n));
        }));
        long before = GC.GetAllocatedBytesForCurrentThread();
        Churn(n);
        Check(GC.GetAllocatedBytesForCurrentThread() - before >= 32L * n);
        Check(SumRows(rows) == 0);
        return time / Scopes / n;
    }

    public static double BinaryTrees()
    {
        int max = (int)Math.Max(18 + Math.Log2(Scale), 4);
        static int Nodes(int depth) => (2 << depth) - 1;
        return Median(() => Nanos(() =>
        {
            Check(TemporaryTree(Nodes(max + 1)) == Nodes(max + 1));
            var kept = Node.Tree(Nodes(max));
            for (int depth = 4; depth <= max; depth += 2)
            {
                for (int i = 0; i < 1 << (max - depth + 4); i++)
                    Check(TemporaryTree(Nodes(depth)) == Nodes(depth));
            }
            Check(kept.Size() == Nodes(max));
        }));
    }

    public static double FullGc()
    {
        var tree = Node.Tree(Scaled(Million));
        double time = Median(() => Nanos(GC.Collect));
        Check(tree.Size() == Scaled(Million));
        return time;
    }

    static double Frame(Payload[] row, int stamp) => Nanos(() =>
    {
        Fill(row, stamp);
        Check(Churn(Scope - Row) == SumBelow(Scope - Row));
    });

    public static double WorstFrame()
    {
        WarmUp(() => Frame(new Payload[Row], 0));
        int count = Scaled(Rows);
        var rows = WithRows(count);
        double worst = 0;
        for (int i = 0; i < 2 * count; i++) worst = Math.Max(worst, Frame(rows[i % count], i));
        Check(SumRows(rows) == (SumBelow(2 * count) - SumBelow(count)) * Row);
        return worst;
    }

    static Widget[] NewWidgets(int count) => Enumerable.Range(0, count).Select(_ => new Widget()).ToArray();

    static double ScatterFrame(Widget[] widgets, int[] targets, int stamp) => Nanos(() =>
    {
        foreach (int target in targets) widgets[target].Value = new Payload(stamp);
        Check(Churn(Scope - Writes) == SumBelow(Scope - Writes));
    });

    public static double Scatter()
    {
        int count = Scaled(Million), frames = Scaled(20_000);
        var (targets, one) = (new int[Writes], NewWidgets(1));
        WarmUp(() => ScatterFrame(one, targets, 0));
        var widgets = NewWidgets(count);
        Tenure();
        var random = new Xorshift();
        double worst = 0;
        for (int stamp = 0; stamp < frames; stamp++)
        {
            for (int i = 0; i < Writes; i++) targets[i] = random.Below(count);
            worst = Math.Max(worst, ScatterFrame(widgets, targets, stamp));
        }
        random = new Xorshift();
        var expected = new long[count];
        for (long write = 0; write < (long)frames * Writes; write++) expected[random.Below(count)] = write / Writes;
        Check(widgets.Sum(widget => widget.Value.First) == expected.Sum());
        return worst;
    }

    public static double ObjectBytes()
    {
        long before = GC.GetTotalMemory(forceFullCollection: true);
        var rows = WithRows(Scaled(Rows));
        double bytes = GC.GetTotalMemory(forceFullCollection: true) - before;
        Check(SumRows(rows) == 0);
        return bytes / rows.Length / Row - IntPtr.Size;
    }

    public static double Minor(int entries)
    {
        var table = new ConditionalWeakTable<Payload, Payload>();
        var keys = new Payload[entries];
        for (int i = 0; i < entries; i++) table.Add(keys[i] = new Payload(i), new Payload(i));
        Tenure();
        // The table's outgrown arrays hold handles until they are finalized.
        GC.WaitForPendingFinalizers();
        Tenure();
        GC.WaitForPendingFinalizers();
        double time = Median(() =>
        {
            Check(Churn(Scaled(Scope)) == SumBelow(Scaled(Scope)));
            return Nanos(() => GC.Collect(0));
        });
        Check(keys.Count(key => table.TryGetValue(key, out _)) == entries);
        return time;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Raise(Action<long> source, int times)
    {
        for (int i = 0; i < times; i++) source(1);
    }

    public static double Multicast()
    {
        var listeners = Enumerable.Range(0, Scaled(1_000)).Select(_ => new Listener()).ToArray();
        Action<long>? source = null;
        foreach (var listener in listeners) source += listener.Hear;
        int times = (2 * Million + listeners.Length - 1) / listeners.Length;
        long raised = 0;
        double time = Median(() =>
        {
            raised += times;
            return Nanos(() => Raise(source!, times));
        });
        Check(listeners.All(listener => listener.Heard == raised));
        return time / times / listeners.Length;
    }
}
