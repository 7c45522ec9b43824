using System.Diagnostics;
using System.Runtime.CompilerServices;

// A fixed sequence of random numbers: xorshift64.
sealed class Xorshift
{
    ulong state = 0x9E37_79B9_7F4A_7C15;

    public int Below(int bound)
    {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        return (int)(state % (ulong)bound);
    }
}

static class Measure
{
    public static double Scale = 1;

    public static int Scaled(int size) => (int)Math.Ceiling(size * Scale);

    public static double Nanos(Action work)
    {
        long start = Stopwatch.GetTimestamp();
        work();
        return (Stopwatch.GetTimestamp() - start) * 1e9 / Stopwatch.Frequency;
    }

    // Long enough for the JIT to reach its last tier.
    public static void WarmUp(Action work)
    {
        var clock = Stopwatch.StartNew();
        do work(); while (clock.ElapsedMilliseconds < 1000 * Math.Min(Scale, 1));
    }

    public static double Median(Func<double> sample)
    {
        WarmUp(() => sample());
        var clock = Stopwatch.StartNew();
        var values = new List<double>();
        while (values.Count < 3 || clock.ElapsedMilliseconds < 200) values.Add(sample());
        values.Sort();
        return values[values.Count / 2];
    }

    public static long SumBelow(long n) => n * (n - 1) / 2;

    public static void Check(bool holds, [CallerArgumentExpression(nameof(holds))] string text = "")
    {
        if (!holds) throw new InvalidOperationException(text);
    }
}
