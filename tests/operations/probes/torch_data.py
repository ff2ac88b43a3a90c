from support.oracle import probes

START = "d = torch.utils.data; pairs = d.TensorDataset(x, y); "
FIRST = START + "next(iter(d.DataLoader(%s)))"
LAST = START + "[batch for batch in d.DataLoader(%s)][-1]"
PROBES = [
    *probes(
        START + "pairs[0]",
        START + "d.Subset(pairs, [0, 1])[1]",
        START + "d.StackDataset(x, y)[0]",
        START + "d.StackDataset(rows=x, kinds=y)[0]['rows']",
        START + "d.ConcatDataset([pairs, pairs])[2]",
        START + "d.default_collate([pairs[0], pairs[1]])",
        START + "d.default_collate([(x.numpy(), 1, 0.5, True, [2, 3])] * 2)",
        START + "d.default_collate([dict(rows=x)] * 3)['rows']",
        FIRST % "pairs{|, batch_size=None|, 2, drop_last=True}",
        FIRST % "pairs, 2, drop_last=True, collate_fn=lambda items: torch.stack([each[0] for each in items])",
        x="a b",
        y="int64: a",
    ),
    *probes(
        LAST % "pairs, {4|5|20}{|, shuffle=True}",
        LAST % "pairs, 4, drop_last=True",
        LAST % "x, 4",
        LAST % "d.ConcatDataset([pairs, pairs]), 8",
        LAST % "d.Subset(pairs, range(7)), 4",
        LAST % "d.random_split(pairs, {[7, 3]|[0.75, 0.25]})[{0|1}], 5",
        LAST % "pairs, 4, sampler=d.{SequentialSampler(pairs)|RandomSampler(pairs)|RandomSampler(pairs, True, 7)}",
        LAST % "pairs, 4, sampler=d.{SubsetRandomSampler([0, 2, 4])|WeightedRandomSampler([1] * 10, 9)}",
        LAST % "pairs, batch_sampler=d.BatchSampler(d.SequentialSampler(pairs), 3, {False|True})",
        START + "torch.zeros(len(d.DataLoader(pairs, 4{|, drop_last=True})))",
        START + "d.random_split(pairs, [7, 4])[0][0]",
        x="10 b",
        y="int64: 10",
    ),
    *probes(
        "torch.autograd.Variable(x)",
        "torch.optim.LBFGS(nn.Linear(4, 2).parameters()).step(lambda: nn.Linear(4, 2)(x).sum())",
        "(nn.parallel.data_parallel(nn.Linear(4, 2), x) if torch.cuda.is_available() else nn.Linear(4, 2)(x)).cpu()",
        "torch.multiprocessing.spawn(print, nprocs=0); x",
        x="a 4",
    ),
]
